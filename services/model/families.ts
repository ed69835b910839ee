import type { ModelSettings, RoleSettings } from "../../state/settings.ts";
import type { Rules } from "./lessons.ts";
import type { Body } from "./wire.ts";

// First guesses from the names of models and hosts. A refusal corrects them: see lessons.ts.

const isOpenAiReasoner = (model: string): boolean =>
  /^(openai\/)?(o\d|gpt-([5-9])(?!.*-chat)|codex)/.test(model);
const isRecentDeepSeek = (model: string): boolean => /deepseek.*(flash|v[4-9])/i.test(model);

export function isDeepSeek({ service }: ModelSettings, model: string): boolean {
  return service === "DeepSeek" || /deepseek/i.test(model);
}

/** DeepSeek's own API, whose rules are known, as against its models at another host. */
export function isDeepSeeksOwn({ service }: ModelSettings, model: string): boolean {
  return service === "DeepSeek" && /^deepseek-[^/]*$/.test(model);
}

export function firstRules(settings: ModelSettings, model: string): Rules {
  const isReasoner = isOpenAiReasoner(model);
  const api =
    settings.api ??
    (isReasoner && new URL(settings.baseUrl).host === "api.openai.com" ? "responses" : "chat");
  return {
    api,
    dropped: isReasoner ? ["temperature"] : [],
    limitField:
      api === "responses" ? "max_output_tokens" : isReasoner ? "max_completion_tokens" : "max_tokens",
    efforts: {},
    hasTools: true,
    hasSystem: true,
    blankContent: "",
    blankReasoning: isDeepSeek(settings, model) ? "" : undefined,
  };
}

export function usualContext({ apiKey }: ModelSettings, model: string): number {
  return isRecentDeepSeek(model) ? 1_000_000 : apiKey ? 128_000 : 32_768;
}

/** From DeepSeek's figures, which docs/settings.md gives. */
const EFFORTS: Record<string, RoleSettings["effort"]> = {
  planner: "low",
  tester: "low",
  coder: "high",
  reviewer: "high",
};

export function usualEffort(model: string, roles: string[]): RoleSettings["effort"] {
  return isRecentDeepSeek(model) ? roles.map((role) => EFFORTS[role]).find(Boolean) : undefined;
}

/** A maker's hosts, its own names for its models, and its switch for thinking. Others go by `reasoning_effort`. */
const SWITCHES: [hosts: RegExp, models: RegExp, fields: (on: boolean) => Body][] = [
  [
    /(deepseek\.com|moonshot\.\w+|kimi\.\w+|z\.ai|bigmodel\.cn)$/,
    /^(deepseek|kimi|glm)-[^/]*$/,
    (on) => ({ thinking: { type: on ? "enabled" : "disabled" } }),
  ],
  [/anthropic\.com$/, /^claude-/, (on) => ({ thinking: { type: on ? "adaptive" : "disabled" } })],
  [/aliyuncs\.com$/, /^qwen[^/:]*$/, (on) => ({ enable_thinking: on })],
];

/** How a role's thinking is asked for at this host. */
export function thinkingFor(
  settings: ModelSettings,
  { model, thinking: given, effort }: RoleSettings,
): { effort?: string; switches: Body } {
  const thinking = effort === "none" ? false : given;
  if (thinking === undefined) return { effort, switches: {} };
  const host = isDeepSeeksOwn(settings, model) ? "deepseek.com" : new URL(settings.baseUrl).hostname;
  const own = SWITCHES.find(([hosts]) => hosts.test(host));
  if (own) return { effort: thinking ? effort : undefined, switches: own[2](thinking) };
  if (host.endsWith("openrouter.ai"))
    return thinking && effort ? { effort, switches: {} } : { switches: { reasoning: { enabled: thinking } } };
  // Any other host may be a gateway to the maker, or a server that reads the model's chat template.
  const switches =
    isOpenAiReasoner(model) || /(openai|azure|googleapis)\.com$/.test(host)
      ? {}
      : {
          ...SWITCHES.find(([, models]) => models.test(model))?.[2](thinking),
          chat_template_kwargs: { enable_thinking: thinking, thinking },
        };
  return { effort: thinking ? effort : "none", switches };
}
