import type { Message } from "../../state/chat.ts";
import type { ModelSettings } from "../../state/settings.ts";
import { chatCompletions } from "./chat-completions.ts";
import type { CallFailure } from "./failures.ts";
import { firstRules, isDeepSeek, isDeepSeeksOwn, thinkingFor, usualContext } from "./families.ts";
import { lessonOf, type Rules } from "./lessons.ts";
import { responses } from "./responses.ts";
import { type Api, type Body, fieldsOf, type ModelRequest, partsOf } from "./wire.ts";

/** Refusals come quickly, so this is as long as calls wait behind one that tries something new. */
const TRIAL_MS = 400;
const LONG_REPLY = 65_536;

/** What this process knows of one model at one service. */
interface Knowledge {
  rules: Rules;
  /** What has been learned, in words for the user. */
  lessons: Set<string>;
  /** The fields that have been sent and not refused, and the request that is trying new ones. */
  tried: Set<string>;
  trial?: Promise<void>;
  /** The longest reply that thinking has been seen to need. */
  room: number;
  hasAnswered: boolean;
  /** The calls that are waiting out a rate limit. */
  limited: number;
}

const KNOWLEDGE = new Map<string, Knowledge>();

/** How a model must be spoken to. It begins as a guess, and learns from each refusal. */
export class Dialect {
  readonly known: Knowledge;
  private readonly settings: ModelSettings;
  private readonly model: string;

  constructor(settings: ModelSettings, model: string) {
    this.settings = settings;
    this.model = model;
    this.known = KNOWLEDGE.getOrInsertComputed(`${settings.baseUrl} ${settings.api} ${model}`, () => ({
      rules: firstRules(settings, model),
      lessons: new Set(),
      tried: new Set(),
      room: 0,
      hasAnswered: false,
      limited: 0,
    }));
  }

  get api(): Api {
    return this.known.rules.api === "chat" ? chatCompletions : responses;
  }

  get contextTokens(): number {
    const given = this.settings.contextTokens ?? usualContext(this.settings, this.model);
    return Math.min(given, this.known.rules.contextTokens ?? Infinity);
  }

  get maxTokens(): number {
    const { maxTokens, contextTokens = Infinity } = this.settings;
    const usual = this.contextTokens >= 256_000 ? LONG_REPLY : Math.min(16_384, this.contextTokens / 4);
    const room = Math.min(this.known.room, LONG_REPLY, contextTokens / 2);
    return Math.floor(
      Math.min(maxTokens ?? Math.max(usual, room), this.known.rules.longestReply ?? Infinity),
    );
  }

  private messages({ messages, tools, withoutTools }: ModelRequest): Message[] {
    const { hasTools, hasSystem, blankReasoning } = this.known.rules;
    const all = messages.map((message, index): Message => {
      if (message.role === "assistant") return { ...message, reasoning: message.reasoning ?? blankReasoning };
      const isTold = index === 0 && tools.length && !hasTools && withoutTools;
      return isTold ? { ...message, text: `${message.text}\n${withoutTools}` } : message;
    });
    const [first, second, ...rest] = all;
    if (hasSystem || first?.role !== "system" || !second) return all;
    return [{ role: "user", text: `${first.text}\n\n${second.text}` }, ...rest];
  }

  /** `paidTokens` is all the reply that a ceiling allows. That limit is sent even to a service that refuses it. */
  body(request: ModelRequest, paidTokens?: number): Body {
    const { settings, model } = this;
    const { api, dropped, limitField, efforts, hasTools, blankContent } = this.known.rules;
    const { role, tools, json, temperature = settings.temperature } = request;
    const { switches, effort = api === "responses" && role.thinking === false ? "none" : "" } = thinkingFor(
      settings,
      role,
    );
    const format = isDeepSeek(settings, model)
      ? { type: "json_object" }
      : { type: "json_schema", json_schema: { name: "reply", schema: json } };
    const body: Body = {
      model,
      ...this.api.body({
        messages: this.messages(request),
        tools: hasTools ? tools : [],
        temperature,
        switches,
        effort: (effort in efforts ? efforts[effort] : effort) || undefined,
        format: json && format,
      }),
    };
    for (const part of partsOf(body)) {
      for (const name of dropped) delete part[name];
      if (part.tool_calls) part.content ||= blankContent;
    }
    if (!body.stream) delete body.stream_options;
    if (paidTokens || !dropped.includes(limitField))
      body[limitField] = Math.min(this.maxTokens, paidTokens ?? Infinity);
    return body;
  }

  /**
   * Sends a request once no other is trying out fields that it holds, so that parallel calls are not all refused for
   * one thing. `send` calls `onAccepted` as soon as it knows, and learns from a refusal before it ends.
   */
  async inTurn<T>(make: () => Body, send: (body: Body, onAccepted: () => void) => Promise<T>): Promise<T> {
    const { known } = this;
    const body = make();
    const untried = fieldsOf(...partsOf(body)).filter((name) => !known.tried.has(name));
    if (!untried.length || isDeepSeeksOwn(this.settings, this.model)) return send(body, () => {});
    if (known.trial) return known.trial.then(() => this.inTurn(make, send));
    const { promise, resolve } = Promise.withResolvers<void>();
    const end = (accepted: string[]): void => {
      if (known.trial !== promise) return;
      for (const name of accepted) known.tried.add(name);
      known.trial = undefined;
      resolve();
    };
    known.trial = promise;
    setTimeout(end, TRIAL_MS, untried).unref();
    return send(body, () => end(untried)).finally(() => end([]));
  }

  /** Gives the words for what a refusal has taught, if anything. The API that the user chose stays. */
  learn(failure: CallFailure, sent: Body): string | undefined {
    const { rules, lessons } = this.known;
    const [words, change] = lessonOf(failure, sent, rules) ?? [];
    if (!words || lessons.has(words) || (change?.api && this.settings.api)) return undefined;
    lessons.add(words);
    this.known.rules = { ...rules, ...change };
    return words;
  }

  /** After a refusal that nothing mended, what was tried against it is not to be believed. */
  forget(): void {
    Object.assign(this.known, {
      rules: firstRules(this.settings, this.model),
      lessons: new Set(),
      tried: new Set(),
    });
  }
}
