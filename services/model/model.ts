import { RunnableLambda } from "@langchain/core/runnables";
import type { Reply, Script } from "../../state/chat.ts";
import { TercetError } from "../../state/errors.ts";
import { eventsOf, type RunEvent } from "../../state/events.ts";
import { NO_USAGE, type Usage } from "../../state/result.ts";
import type { ModelSettings, RoleSettings } from "../../state/settings.ts";
import { type CallOptions, complete } from "./client.ts";
import { Dialect } from "./dialect.ts";
import { usualEffort } from "./families.ts";
import { tariffOf } from "./prices.ts";
import { describeService, modelsOf } from "./settings.ts";
import type { ModelRequest } from "./wire.ts";

export interface Question extends Omit<ModelRequest, "role"> {
  /** Names in the settings, the first that is set winning: for example "escalation", then "coder". */
  roles: string[];
  speaker: string;
}

export interface Answer {
  model: string;
  reply: Reply;
  usage: Usage;
  isUnaffordable?: boolean;
}

/** Where replies come from: a service, or a script. */
export interface Model {
  description: string;
  /** How many tokens a request may hold, leaving room for the reply. */
  readonly inputTokens: number;
  canEscalate: boolean;
  answer(question: Question, options: CallOptions): Promise<Answer>;
}

export function roleOf(settings: ModelSettings, roles: string[]): RoleSettings {
  const overrides = roles.map((name) => settings.roles[name.toLowerCase().replaceAll("-", "_")]).reverse();
  const role: RoleSettings = Object.assign({}, settings.defaults, ...overrides);
  return { effort: usualEffort(role.model, roles), ...role };
}

export function liveModel(settings: ModelSettings): Model {
  return {
    description: describeService(settings),
    get inputTokens() {
      const { contextTokens, maxTokens } = new Dialect(settings, settings.defaults.model);
      return Math.max(contextTokens - maxTokens, contextTokens / 2);
    },
    canEscalate: Boolean(settings.roles.escalation?.model),
    async answer({ roles, speaker: _speaker, ...question }, options) {
      const request: ModelRequest = { role: roleOf(settings, roles), ...question };
      const { model } = request.role;
      // As a runnable, the call shows up in LangSmith when tracing is on.
      const call = RunnableLambda.from((input: ModelRequest) => complete(settings, input, options));
      const { tokens, costUsd, ...completion } = await call.invoke(request, {
        runName: model,
        signal: new AbortController().signal,
      });
      return { model, ...completion, usage: { calls: 1, ...tokens, costUsd } };
    },
  };
}

/** Plays replies back. It serves the demo, `replay` and tests. `past` is the record of a run being resumed. */
export function scriptedModel(script: Script, past: RunEvent[]): Model {
  const used = eventsOf(past, "call").map((call) => call.speaker);
  return {
    description: "stored replies, no model",
    inputTokens: 1_000_000,
    canEscalate: false,
    async answer({ speaker }) {
      const next = script[speaker]?.[used.filter((name) => name === speaker).length];
      if (next === undefined) {
        throw new TercetError(
          "reply",
          `There is no stored reply left for the ${speaker}`,
          "The run has left the stored path.",
        );
      }
      used.push(speaker);
      const reply: Reply = {
        text: "",
        toolCalls: [],
        finish: "stop",
        ...(typeof next === "string" ? { text: next } : next),
      };
      return { model: "script", reply, usage: { ...NO_USAGE, calls: 1 } };
    },
  };
}

export function scriptFrom(events: RunEvent[]): Script {
  const script: Script = {};
  for (const { speaker, reply } of eventsOf(events, "call")) (script[speaker] ??= []).push(reply);
  return script;
}

export async function requireKnownPrices(settings: ModelSettings): Promise<void> {
  for (const model of modelsOf(settings)) {
    if (!(await tariffOf(settings, model))) {
      const place = settings.projectPrices ? ", in the environment and not in the project's .env" : "";
      const remedy = `Give it in dollars per million tokens${place}: TERCET_PRICES='{"${model}":{"input":0.3,"output":1.2}}'`;
      throw new TercetError(
        "settings",
        `--max-cost cannot be kept, since the price of ${model} is unknown`,
        remedy,
      );
    }
  }
}
