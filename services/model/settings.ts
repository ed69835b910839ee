import { z } from "zod";
import { TercetError } from "../../state/errors.ts";
import { Effort, type ModelSettings, Price, type RoleSettings } from "../../state/settings.ts";
import { type Layer, layerOf, valueOf } from "../environment.ts";

const DEFAULT_URL = { DEEPSEEK: "https://api.deepseek.com", OPENAI: "https://api.openai.com/v1" };
type Prefix = keyof typeof DEFAULT_URL;

const positive = z.coerce.number().int().positive();
const Key = z.string().regex(/^[!-~]+$/, "it holds a space or a character that no key has");
const BaseUrl = z
  .url({ protocol: /^https?$/, error: "it must be a URL that starts with http:// or https://" })
  .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "it must not hold a user name or password")
  .transform((url) => url.replace(/\/+$/, "").replace(/\/chat\/completions$/, ""));
const Prices = z
  .string()
  .transform((text): unknown => {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  })
  .pipe(z.record(z.string(), Price, 'it must be JSON such as {"my-model":{"input":0.3,"output":1.2}}'));

function read<T extends z.ZodType>(layers: Layer[], name: string, schema: T): z.output<T> | undefined {
  const value = valueOf(layers, name);
  if (value === undefined) return undefined;
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const cause = `${name} in ${layerOf(layers, name)?.source} is not usable: ${parsed.error.issues[0]?.message}`;
  throw new TercetError("settings", cause, "Correct it; .env.example shows each setting.");
}

/** A key alone is weak evidence: many people export OPENAI_API_KEY for other tools. */
function chooseService(layers: Layer[]): Prefix {
  const signs = ["DEEPSEEK_BASE_URL", "OPENAI_BASE_URL", "DEEPSEEK_API_KEY", "OPENAI_MODEL"];
  const sign = layers.flatMap((layer) => signs.filter((name) => layerOf([layer], name)))[0];
  return sign?.startsWith("OPENAI") ? "OPENAI" : "DEEPSEEK";
}

function readRole(layers: Layer[], prefix: string): Partial<RoleSettings> {
  const role = {
    model: valueOf(layers, `${prefix}_MODEL`),
    thinking: read(layers, `${prefix}_THINKING`, z.stringbool()),
    effort: read(layers, `${prefix}_EFFORT`, Effort),
  };
  return Object.fromEntries(Object.entries(role).filter(([, value]) => value !== undefined));
}

function readKey(
  layers: Layer[],
  prefix: Prefix,
  baseUrl: string,
): Pick<ModelSettings, "apiKey" | "keySource"> {
  const keyName = `${prefix}_API_KEY`;
  const keyLayer = layerOf(layers, keyName);
  const urlLayer = layerOf(layers, `${prefix}_BASE_URL`);
  const isMakersOwn = new URL(baseUrl).origin === new URL(DEFAULT_URL[prefix]).origin;
  if (!keyLayer && isMakersOwn) {
    const remedy =
      "Put it in .env, set OPENAI_BASE_URL to a local model, or try `npm run demo`, which needs no key.";
    throw new TercetError("settings", `${keyName} is not set`, remedy);
  }
  if (keyLayer && urlLayer?.fromProject && keyLayer !== urlLayer && !isMakersOwn) {
    const cause = `${urlLayer.source} would send the ${keyName} from ${keyLayer.source} to ${new URL(baseUrl).host}`;
    throw new TercetError(
      "settings",
      cause,
      `If you trust that host, set ${prefix}_BASE_URL where the key is set.`,
    );
  }
  return {
    apiKey: read(layers, keyName, Key),
    keySource: keyLayer ? `key from ${keyLayer.source}` : "no key",
  };
}

export function readModelSettings(layers: Layer[]): ModelSettings {
  const prefix = chooseService(layers);
  const baseUrl = read(layers, `${prefix}_BASE_URL`, BaseUrl) ?? DEFAULT_URL[prefix];
  const key = readKey(layers, prefix, baseUrl);
  const model = valueOf(layers, `${prefix}_MODEL`) ?? (prefix === "DEEPSEEK" ? "deepseek-flash" : undefined);
  if (!model)
    throw new TercetError("settings", "OPENAI_MODEL is not set", `Set it to a model that ${baseUrl} serves.`);

  const roleNames = layers.flatMap((layer) =>
    Object.keys(layer.values).flatMap(
      (name) => /^TERCET_(\w+)_(?:MODEL|THINKING|EFFORT)$/.exec(name)?.[1] ?? [],
    ),
  );
  const usualContext = /deepseek-(flash|v4)/.test(model) ? 1_000_000 : key.apiKey ? 128_000 : 32_768;
  return {
    service: prefix === "DEEPSEEK" ? "DeepSeek" : "OpenAI-compatible",
    baseUrl,
    ...key,
    keyVariable: `${prefix}_API_KEY`,
    api: read(layers, "TERCET_API", z.enum(["chat", "responses"])),
    defaults: { ...readRole(layers, "TERCET"), model },
    roles: Object.fromEntries(
      roleNames.map((name) => [name.toLowerCase(), readRole(layers, `TERCET_${name}`)]),
    ),
    temperature: read(layers, "TERCET_TEMPERATURE", z.coerce.number().min(0).max(2)) ?? 0.2,
    maxTokens: read(layers, "TERCET_MAX_TOKENS", positive),
    contextTokens: read(layers, "TERCET_CONTEXT_TOKENS", positive.min(2048)) ?? usualContext,
    deadline: read(layers, "TERCET_CALL_DEADLINE", positive.max(86_400)) ?? 1800,
    retries: read(layers, "TERCET_RETRIES", z.coerce.number().int().min(0).max(20)) ?? 4,
    prices: read(layers, "TERCET_PRICES", Prices) ?? {},
  };
}

export function describeService({ service, baseUrl, defaults, keySource }: ModelSettings): string {
  return `${service} at ${baseUrl}, model ${defaults.model}, ${keySource}`;
}
