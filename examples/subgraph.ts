import { END, START, StateGraph } from "@langchain/langgraph";
import { askJson, code, defineNode, Input, runAsScript, State } from "tercet";
import { z } from "zod";

const system = 'You are the announcer. Describe the finished work in one line, as JSON: {"headline":"…"}';

const announcer = defineNode({
  name: "announcer",
  reads: ["requirement"],
  fields: { headline: z.string() },
  async run({ requirement }, context) {
    const { headline } = await askJson(context, z.object({ headline: z.string() }), {
      system,
      user: requirement,
    });
    await context.note(headline);
    return { headline };
  },
});

/** The whole code graph as one step of another. */
export const graph = new StateGraph({ state: State, input: Input })
  .addNode("build", code)
  .addNode(...announcer)
  .addEdge(START, "build")
  .addConditionalEdges("build", ({ outcome }) => (outcome?.status === "pass" ? "announcer" : END))
  .addEdge("announcer", END)
  .compile({ name: "announced" });

runAsScript(import.meta.url, graph);
