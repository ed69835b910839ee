import { KnownValues } from "./known-values.ts";
import { type Finding, findSecrets } from "./rules.ts";
import type { Entry, Vault } from "./vault.ts";

/** A plain word, so that it breaks no JSON, XML, URL or shell line. */
export const PLACEHOLDER_PREFIX = "MASKED_SECRET_";
const DIGITS = 12;
/** Also one that a model has cut short. */
const PLACEHOLDER = new RegExp(`${PLACEHOLDER_PREFIX}[\\da-f]{1,${DIGITS}}`, "g");
const MAX_CACHED_CHARS = 2 ** 25;
/** Fields of events and messages that Tercet or the service made, and must get back as they are. */
const OWN_FIELDS = ["type", "role", "node", "speaker", "key", "model", "status", "reasoningItems", "opaque"];

/** Puts placeholders for secrets in what a model, a log or a report is given, and the secrets back for files. */
export class Secrets {
  /** The project's committed credential files outside test folders. A model's commands must not see them. */
  hiddenFiles: string[] = [];
  private readonly vault: Vault;
  private readonly known = new KnownValues();
  private readonly ownKeys = new KnownValues();
  private readonly sealed = new KnownValues();
  private readonly open = new Set<string>();
  private readonly byPlaceholder = new Map<string, string>();
  private readonly saved = new Map<string, boolean>();
  private saving: Promise<void> = Promise.resolve();
  /** A conversation is sent again with each call, but scanned again only once more is known. */
  private cache = { masked: new Map<string, string>(), chars: 0, known: 0 };

  /** Short stand-ins for an API key are ordinary words. */
  constructor(vault: Vault, apiKeys: (string | undefined)[] = []) {
    this.vault = vault;
    for (const key of apiKeys) {
      if (key && key.length >= 12) for (const values of [this.known, this.ownKeys]) values.add(key);
    }
  }

  /** Takes up the values that an earlier process kept. */
  async recall(scope: "run" | "folder" = "run"): Promise<this> {
    for (const [value, isOpen] of await this.vault.load(scope)) {
      this.known.add(value);
      if (isOpen) this.open.add(value);
      if (scope === "run") this.saved.set(value, this.open.has(value));
      await this.placeholderFor(value);
    }
    return this;
  }

  /**
   * Masks `values` from now on. A sealed one comes from a credential file and is never restored, unless it is also
   * open: an ordinary file of the project holds it, or a model came up with it.
   */
  async learn(values: string[], standing: "sealed" | "open"): Promise<void> {
    for (const value of values) {
      this.known.add(value);
      this[standing].add(value);
    }
    if (standing === "open") await this.keep(values);
  }

  async mask(text: string): Promise<string> {
    if (this.cache.known !== this.known.size || this.cache.chars > MAX_CACHED_CHARS)
      this.cache = { masked: new Map(), chars: 0, known: this.known.size };
    const { cache } = this;
    const masked = cache.masked.get(text) ?? (await this.replace(text, await this.find(text)));
    if (!cache.masked.has(text)) cache.chars += text.length;
    cache.masked.set(text, masked).set(masked, masked);
    return masked;
  }

  /** Masks each string in `data` apart, so that no escape hides a secret and no placeholder breaks the structure. */
  maskAll<T>(data: T): Promise<T> {
    return mapStrings(data, (text) => this.mask(text), OWN_FIELDS);
  }

  /** For what a model says, where a secret can only be one of its own making, as in a test. */
  maskReply<T>(reply: T): Promise<T> {
    const mask = async (text: string): Promise<string> => {
      const findings = await this.find(text);
      for (const { value } of findings) this.open.add(value);
      return this.replace(text, findings);
    };
    return mapStrings(reply, mask, OWN_FIELDS);
  }

  /** Puts the secrets back in each string of `data`, or throws the reason for the model to read. */
  restore<T>(data: T): Promise<T> {
    return mapStrings(data, async (text) => {
      const placeholders = text.match(PLACEHOLDER) ?? [];
      if (placeholders.some((placeholder) => !this.byPlaceholder.has(placeholder)))
        await this.recall("folder");
      return text.replace(PLACEHOLDER, (placeholder) => {
        const value = this.byPlaceholder.get(placeholder);
        if (value && this.isRestorable(value)) return value;
        throw new Error(
          `Refused: ${placeholder} is mistyped, or stands for a secret that may not be copied. ` +
            "Do without it, and edit around a line that holds it.",
        );
      });
    });
  }

  private isRestorable(value: string): boolean {
    return !this.ownKeys.find(value).length && (this.open.has(value) || !this.sealed.find(value).length);
  }

  /** What to mask, in order and without overlaps. */
  private async find(text: string): Promise<Finding[]> {
    const byForm = (await findSecrets(text)).filter(({ value }) => !value.includes(PLACEHOLDER_PREFIX));
    for (const { value } of byForm) this.known.add(value);
    // Blanked, a placeholder cannot be taken for a short value.
    const rest = text.replace(PLACEHOLDER, (placeholder) => "\0".repeat(placeholder.length));
    let end = 0;
    return [...byForm, ...this.known.find(rest)]
      .sort((a, b) => a.at - b.at || b.value.length - a.value.length)
      .flatMap(({ at, value }) => {
        const from = Math.max(at, end);
        end = Math.max(end, at + value.length);
        return from < end ? { at: from, value: text.slice(from, end) } : [];
      });
  }

  private async replace(text: string, findings: Finding[]): Promise<string> {
    let [masked, end] = ["", 0];
    for (const { at, value } of findings) {
      masked += text.slice(end, at) + (await this.placeholderFor(value));
      end = at + value.length;
    }
    await this.keep(findings.map(({ value }) => value));
    return masked + text.slice(end);
  }

  private async placeholderFor(value: string): Promise<string> {
    const placeholder = PLACEHOLDER_PREFIX + (await this.vault.digest(value)).slice(0, DIGITS);
    this.byPlaceholder.set(placeholder, value);
    return placeholder;
  }

  /** A value is stored before its placeholder can be, and only if it may be restored. */
  private keep(values: string[]): Promise<void> {
    const entries = [...new Set(values)]
      .map((value): Entry => [value, this.open.has(value)])
      .filter(([value, isOpen]) => this.saved.get(value) !== isOpen && this.isRestorable(value));
    for (const [value, isOpen] of entries) this.saved.set(value, isOpen);
    if (entries.length) this.saving = this.saving.then(() => this.vault.save(entries));
    return this.saving;
  }
}

async function mapStrings<T>(
  data: T,
  change: (text: string) => Promise<string>,
  except: string[] = [],
): Promise<T> {
  if (typeof data === "string") return (await change(data)) as T;
  if (!data || typeof data !== "object") return data;
  const changed = (Array.isArray(data) ? [] : {}) as Record<string, unknown>;
  for (const [name, value] of Object.entries(data))
    changed[name] = except.includes(name) ? value : await mapStrings(value, change, except);
  return changed as T;
}
