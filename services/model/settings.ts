import { z } from "zod";
import { TercetError } from "../../state/errors.ts";
import { Effort, type ModelSettings, Price, type RoleSettings } from "../../state/settings.ts";
import { type Layer, layerOf, valueOf } from "../environment.ts";
import { isRepositorys, ORIGIN_TEXT } from "../origin.ts";
import { proxyFor } from "./proxy.ts";

const DEFAULT_URL = { DEEPSEEK: "https://api.deepseek.com", OPENAI: "https://api.openai.com/v1" };
type Prefix = keyof typeof DEFAULT_URL;

const positive = z.coerce.number().int().positive();
const Word = z.string().toLowerCase();
const Key = z.string().regex(/^[!-~]+$/, "it holds a space or a character that no key has");
const BaseUrl = z
  .url({ protocol: /^https?$/, error: "it must be a URL that starts with http:// or https://" })
  .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "it must not hold a user name or password")
  .transform((url) => url.replace(/(\/+chat\/completions|\/+responses)?\/*(?=$|\?)/, ""));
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

/** Where code goes, and under whose account. */
interface Destination {
  prefix: Prefix;
  baseUrl: string;
  apiKey?: string;
  /** False at the service's own address, which is of no use without a key. */
  isCustom: boolean;
}

function readDestination(layers: Layer[]): Destination {
  // An OpenAI key alone is weak evidence: many people export one for other tools.
  const signs = ["DEEPSEEK_BASE_URL", "OPENAI_BASE_URL", "DEEPSEEK_API_KEY", "OPENAI_MODEL"];
  const sign = layers.flatMap((layer) => signs.filter((name) => layerOf([layer], name)))[0];
  const prefix = sign?.startsWith("OPENAI") ? "OPENAI" : "DEEPSEEK";
  const baseUrl = read(layers, `${prefix}_BASE_URL`, BaseUrl) ?? DEFAULT_URL[prefix];
  const isCustom = new URL(baseUrl).origin !== new URL(DEFAULT_URL[prefix]).origin;
  return { prefix, baseUrl, apiKey: read(layers, `${prefix}_API_KEY`, Key), isCustom };
}

/** Whether a layer may have come with the project. */
function isForeign({ project }: Layer): boolean {
  if (!project || project.origin === "untracked") return false;
  const usual = readDestination(project.own);
  // With no service of the user's to displace, a plain folder's `.env` is how that user sets one.
  return project.origin !== "outside-git" || Boolean(usual.apiKey) || usual.isCustom;
}

/** Refuses a destination that a project chose, unless the user's own settings name it too. */
function requireAgreement(layers: Layer[], { prefix, baseUrl, apiKey, isCustom }: Destination): void {
  const local = layers.find((layer) => layer.project);
  if (!local?.project) return;
  const { origin, own } = local.project;
  const [urlName, keyName] = [`${prefix}_BASE_URL`, `${prefix}_API_KEY`];
  const [urlLayer, keyLayer] = [layerOf(layers, urlName), layerOf(layers, keyName)];
  const isUrlRepeated = urlLayer?.project && read(own, urlName, BaseUrl) === baseUrl;
  const { host } = new URL(baseUrl);
  const refuse = (cause: string, needed: string[]): never => {
    // The store's `.env` can repeat a value of the project's, but cannot outrank its choice of service.
    const places = (urlLayer?.project ? own : own.slice(0, 1)).map(({ source }) => source).join(" or in ");
    const remedy = `To agree, set ${needed.join(" and ")} in ${places}. If not, set your own in the environment.`;
    throw new TercetError("settings", cause, remedy);
  };

  // This holds even for an untracked file, since an archive can bring a `.git` of its own.
  if (keyLayer && urlLayer?.project && keyLayer !== urlLayer && isCustom && !isUrlRepeated) {
    const cause = `${urlLayer.source} would send the ${keyName} from ${keyLayer.source} to ${host}`;
    refuse(cause, [`${urlName}=${baseUrl}`]);
  }
  if (!isForeign(local)) return;
  const usual = readDestination(own);
  const needed = [
    ...(isUrlRepeated || (prefix === usual.prefix && baseUrl === usual.baseUrl)
      ? []
      : [`${urlName}=${baseUrl}`]),
    ...(apiKey && apiKey !== valueOf(own, keyName) ? [`the same ${keyName}`] : []),
  ];
  if (needed.length) {
    const account = keyLayer?.project ? " under its own key" : "";
    refuse(`${local.source} ${ORIGIN_TEXT[origin]}, and would send your code to ${host}${account}`, needed);
  }
}

function readRole(layers: Layer[], prefix: string): Partial<RoleSettings> {
  const role = {
    model: valueOf(layers, `${prefix}_MODEL`),
    thinking: read(layers, `${prefix}_THINKING`, z.stringbool()),
    effort: read(layers, `${prefix}_EFFORT`, Word.pipe(Effort)),
  };
  return Object.fromEntries(Object.entries(role).filter(([, value]) => value !== undefined));
}

/** Whether the settings name any model at all, by a key or by an address of its own. */
export function hasModel(layers: Layer[]): boolean {
  const { apiKey, isCustom } = readDestination(layers);
  return Boolean(apiKey) || isCustom;
}

/** The key to ask a user for. A local service needs none, and an address that a project's `.env` chose is offered none. */
export function missingKey(layers: Layer[]): { name: string; baseUrl: string } | undefined {
  const destination = readDestination(layers);
  const { prefix, baseUrl, apiKey, isCustom } = destination;
  requireAgreement(layers, destination);
  const needsNone = isCustom && (prefix === "OPENAI" || layerOf(layers, `${prefix}_BASE_URL`)?.project);
  return apiKey || needsNone ? undefined : { name: `${prefix}_API_KEY`, baseUrl };
}

/** A committed `.env` cannot replace the user's model: another may cost a hundred times more, or be another firm's. */
function withUsersModel(layers: Layer[], prefix: Prefix): Layer[] {
  return layers.map((layer) => {
    const { project, values } = layer;
    if (!project || !isRepositorys(project.origin) || !valueOf(project.own, `${prefix}_MODEL`)) return layer;
    return {
      ...layer,
      values: Object.fromEntries(Object.entries(values).filter(([name]) => !name.endsWith("_MODEL"))),
    };
  });
}

export function readModelSettings(given: Layer[]): ModelSettings {
  const destination = readDestination(given);
  const { prefix, baseUrl, apiKey, isCustom } = destination;
  requireAgreement(given, destination);
  const layers = withUsersModel(given, prefix);
  const keyVariable = `${prefix}_API_KEY`;
  if (!apiKey && !isCustom) {
    const remedy =
      "Set it in the environment or in .env, or paste it when asked at a terminal. For a local model, set OPENAI_BASE_URL and OPENAI_MODEL. In a clone, `npm run demo` needs no key.";
    throw new TercetError("settings", `${keyVariable} is not set`, remedy);
  }
  const model = valueOf(layers, `${prefix}_MODEL`) ?? (prefix === "DEEPSEEK" ? "deepseek-flash" : undefined);
  if (!model)
    throw new TercetError("settings", "OPENAI_MODEL is not set", `Set it to a model that ${baseUrl} serves.`);

  const roleNames = layers.flatMap((layer) =>
    Object.keys(layer.values).flatMap(
      (name) => /^TERCET_(\w+)_(?:MODEL|THINKING|EFFORT)$/.exec(name)?.[1] ?? [],
    ),
  );
  const { own = [], foreign = [] } = Object.groupBy(layers, (layer) =>
    isForeign(layer) ? "foreign" : "own",
  );
  const namesResponses = /\/responses\/*($|\?)/.test(valueOf(layers, `${prefix}_BASE_URL`) ?? "");
  return {
    service: prefix === "DEEPSEEK" ? "DeepSeek" : "OpenAI-compatible",
    baseUrl,
    apiKey,
    keyVariable,
    keySource: apiKey ? `key from ${layerOf(layers, keyVariable)?.source}` : "no key",
    api:
      read(layers, "TERCET_API", Word.pipe(z.enum(["chat", "responses"]))) ??
      (namesResponses ? "responses" : undefined),
    defaults: { ...readRole(layers, "TERCET"), model },
    roles: Object.fromEntries(
      roleNames.map((name) => [name.toLowerCase(), readRole(layers, `TERCET_${name}`)]),
    ),
    temperature: read(layers, "TERCET_TEMPERATURE", z.coerce.number().min(0).max(2)) ?? 0.2,
    maxTokens: read(layers, "TERCET_MAX_TOKENS", positive),
    contextTokens: read(layers, "TERCET_CONTEXT_TOKENS", positive.min(2048)),
    deadline: read(layers, "TERCET_CALL_DEADLINE", positive.max(86_400)) ?? 1800,
    retries: read(layers, "TERCET_RETRIES", z.coerce.number().int().min(0).max(100)),
    // Never from a file: a proxy sees the key.
    proxy: proxyFor(new URL(baseUrl), layers.slice(0, 1)),
    prices: read(own, "TERCET_PRICES", Prices) ?? {},
    projectPrices: read(foreign, "TERCET_PRICES", Prices),
  };
}

/** Every model that a run may call, the usual one first. */
export function modelsOf({ defaults, roles }: ModelSettings): string[] {
  return [...new Set([defaults, ...Object.values(roles)].flatMap(({ model }) => model ?? []))];
}

export function describeService(settings: ModelSettings): string {
  const { service, baseUrl, proxy, keySource, projectPrices } = settings;
  const route = proxy ? ` through the proxy ${new URL(proxy).host}` : "";
  const prices = projectPrices ? "; the project's TERCET_PRICES can only raise a known price" : "";
  return `${service} at ${baseUrl}${route}, model ${modelsOf(settings).join(" and ")}, ${keySource}${prices}`;
}
