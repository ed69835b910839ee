import { Effort } from "../../state/settings.ts";
import { type CallFailure, WANTS_RESPONSES } from "./failures.ts";
import { type Body, fieldsOf, partsOf } from "./wire.ts";

/** What a model's requests must keep to. */
export interface Rules {
  api: "chat" | "responses";
  dropped: string[];
  limitField: string;
  longestReply?: number;
  contextTokens?: number;
  /** The effort to send in place of one that is refused; null for none. */
  efforts: Record<string, string | null>;
  hasTools: boolean;
  hasSystem: boolean;
  blankContent: "" | null;
  blankReasoning?: string;
}

/** A change of the rules, and the words for it that follow the model's name. */
export type Lesson = [words: string, change: Partial<Rules>];

/** The fields of a request, a message and a tool call that are not simply left out. */
const ESSENTIAL = /^(model|messages|input|tools|role|content|tool_calls|tool_call_id|id|type|function)$/;
const LIMIT = /\bmax(?:imum)?[_ ]?(?:(?:completion|output|new)[_ ]?)?tokens\b/gi;
const TOO_HIGH =
  /\b(too (large|big|high|many)|exceed\w*|range|at most|greater|less|between)\b|[<>]=? ?\d+(?![\d>])|范围/i;
const THINKING = /think|reasoning|chat_template/;
const SYSTEM =
  /\b(system|developer)\W{1,2}(role|message|prompt|instruction)|role\b.{0,40}\bsystem\b|roles must alternate/i;

/** Where a text first names a field, in any style of spelling. Of two names that begin at one place, the longer wins. */
function mention(text: string, name: string): number {
  const spellings = RegExp.escape(name).replaceAll("_", "[_. -]?");
  const at = text.search(name.match(LIMIT) ? LIMIT : new RegExp(`(?<![\\w-])${spellings}(?![\\w-])`, "i"));
  return at < 0 ? Infinity : at - name.length / 1000;
}

/** The optional field that a refusal names first, by its own name or by one inside it. */
function blamed(said: string, sent: Body): string | undefined {
  const place = (name: string): number => {
    const inner =
      name === "stream" ? ["streaming"] : JSON.stringify(sent[name] ?? "").match(/(?<=")[a-z]+_[a-z]+(?=")/g);
    return Math.min(...[name, ...(inner ?? [])].map((each) => mention(said, each)));
  };
  const [named] = fieldsOf(...partsOf(sent))
    .filter((name) => !ESSENTIAL.test(name) && place(name) < Infinity)
    .sort((a, b) => place(a) - place(b));
  // Services often speak of thinking, whichever field asked for it.
  return named ?? fieldsOf(sent).find((name) => THINKING.test(name) && /\b(think|reason)ing\b/i.test(said));
}

function without(fields: string[], { dropped }: Rules): Lesson | undefined {
  return fields.length
    ? [`is asked without ${fields.join(" or ")}`, { dropped: [...dropped, ...fields] }]
    : undefined;
}

/** Some servers count the room for the reply against the context. */
function ofContext(said: string, limit: number): Lesson | undefined {
  const contextTokens = Number(
    /(?:context|max_model_len)\D{0,40}(\d[\d,]{3,})/i.exec(said)?.[1]?.replaceAll(",", ""),
  );
  const longestReply = Math.floor(contextTokens / 4);
  if (!(contextTokens >= 2048 && limit > longestReply && (said.match(LIMIT) || said.includes(String(limit)))))
    return undefined;
  return [`has a context of ${contextTokens} tokens`, { contextTokens, longestReply }];
}

function ofLimit(said: string, limit: number, rules: Rules): Lesson | undefined {
  const { api, limitField, dropped } = rules;
  const isUntried = (name: string): boolean => name.includes("_") && ![limitField, ...dropped].includes(name);
  const offered = said.match(LIMIT)?.find(isUntried);
  const lower = (said.match(/(?<![\w.-])(\d{1,3}(,\d{3})+|\d+)(?![\w-])/g) ?? [])
    .map((number) => Number(number.replaceAll(",", "")))
    .filter((number) => number >= 512 && number < limit);
  if (TOO_HIGH.test(said) || (lower.length && !offered)) {
    const longestReply = lower.length ? Math.max(...lower) : Math.floor(limit / 2);
    return longestReply >= 512
      ? [`gives at most ${longestReply} tokens a reply`, { longestReply }]
      : undefined;
  }
  const other = offered ?? (api === "chat" && ["max_completion_tokens", "max_tokens"].find(isUntried));
  if (other)
    return [`takes ${other}, not ${limitField}`, { limitField: other, dropped: [...dropped, limitField] }];
  return without([limitField], rules);
}

function ofEffort(said: string, effort: string, { efforts }: Rules): Lesson | undefined {
  const levels: string[] = Effort.options;
  const distance = (level: string): number => Math.abs(levels.indexOf(level) - levels.indexOf(effort) - 0.1);
  const named = levels.filter((level) => new RegExp(`\\b${level}\\b`).test(said));
  const [nearest = null] = named
    .filter((level) => level !== effort && !(level in efforts))
    .sort((a, b) => distance(a) - distance(b));
  // Whatever takes an effort takes these two, so a refusal of them is a refusal of the field.
  if (!nearest && (!named.includes(effort) || effort === "low" || effort === "high")) return undefined;
  const led = Object.keys(efforts).filter((asked) => efforts[asked] === effort);
  const change = Object.fromEntries([effort, ...led].map((asked) => [asked, nearest]));
  return [
    `takes ${nearest ? `the effort ${nearest} for` : "no effort"} ${effort}`,
    { efforts: { ...efforts, ...change } },
  ];
}

/** For a refusal that names no optional field. */
function ofOther(said: string, sent: Body, rules: Rules): Lesson | undefined {
  if (/(content|text).{0,40}(empty|blank)/i.test(said) && partsOf(sent).some(({ content }) => content === ""))
    return ["takes no empty text", { blankContent: null }];
  if (SYSTEM.test(said)) return ["takes no system message", { hasSystem: false }];
  // A fault in one tool, or in a call that the model has made, is not a lack of tool calling.
  const isOneTool =
    /tools[[.]\d|schema/i.test(said) || /"(tool_call_id|call_id)":/.test(JSON.stringify(sent));
  if (sent.tools && /(?<![a-z])tool|\bfunctions?\b|工具/i.test(said) && !isOneTool)
    return ["has no tool calling", { hasTools: false }];
  // JSON mode is only a help, so it goes whatever the reason.
  if (sent.response_format) return without(["response_format"], rules);
  if (!/param|argument|参数/i.test(said) || /['"`_[]/.test(said)) return undefined;
  // A parameter is at fault, and the service does not say which. The count of tokens is the last to go.
  const tuning = fieldsOf(sent).filter((name) => name === "temperature" || THINKING.test(name));
  return without(tuning.length ? tuning : fieldsOf(sent).filter((name) => name === "stream_options"), rules);
}

/** What to change, so that the service does not refuse `sent` for the same reason again. */
export function lessonOf({ code, refusal }: CallFailure, sent: Body, rules: Rules): Lesson | undefined {
  if (!refusal) return undefined;
  // A model's name may hold any word or number.
  const said = refusal.message.replace(
    new RegExp(`(?<!\\w)${RegExp.escape(String(sent.model))}(?!\\w)`, "g"),
    "it",
  );
  const limit = Number(sent[rules.limitField]);
  if (code === "context")
    return /\d{3}/.test(said) || !said.match(LIMIT) ? ofContext(said, limit) : ofLimit(said, limit, rules);
  if (rules.api === "chat" && WANTS_RESPONSES.test(said))
    return ["needs the Responses API", { api: "responses", limitField: "max_output_tokens" }];
  if (said.includes("reasoning_content") && /missing|required|passed back/i.test(said))
    return ["needs reasoning_content in each of its messages", { blankReasoning: " " }];
  const field = blamed(refusal.param, sent) ?? blamed(said, sent);
  if (!field) return ofOther(said, sent, rules);
  if (field === rules.limitField) return ofLimit(said, limit, rules);
  const effort = field === "reasoning_effort" ? sent[field] : (sent[field] as Body | undefined)?.effort;
  return (typeof effort === "string" && ofEffort(said, effort, rules)) || without([field], rules);
}
