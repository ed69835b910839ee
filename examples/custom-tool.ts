import { CODER, codeGraph, coderWith, defineTool, runAsScript } from "tercet";
import { z } from "zod";

const GLOSSARY = new Map([["tally", "The sum of two numbers."]]);

const glossary = defineTool({
  name: "glossary",
  description: "What a term means in this company",
  input: z.object({ term: z.string() }),
  run: ({ term }) => GLOSSARY.get(term.toLowerCase()) ?? "Not in the glossary.",
});

const coder = coderWith({ ...CODER, tools: [...CODER.tools, glossary] });

export const graph = codeGraph({ coder }).compile({ name: "glossary" });

runAsScript(import.meta.url, graph);
