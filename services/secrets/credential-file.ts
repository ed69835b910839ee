import { findSecrets, isOrdinary } from "./rules.ts";

/** `name = value` as env, INI, JSON, YAML, TOML and netrc files write it, or a value alone on its line. */
const SETTING =
  /(?<![\w.-])([\w.-]+)["']?(?:[ \t]*[:=][ \t]*|(?<=password)[ \t]+)(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s{["'].*))|^[ \t]*([^\s:=#[\]{}"']+=*)$/gm;
const SECRET_NAME = /(pass(word|wd|phrase)?|pwd|secret|token|key|auth|credentials?|salt)(-data)?$/i;
const RANDOM = /^(?=.*\d[a-z]+\d)[\w+/=~.-]{20,}$/i;

/** The values of a file of credentials: those that are secret by name or form, and the others, bar ordinary words. */
export async function valuesIn(text: string): Promise<{ secret: string[]; other: string[] }> {
  const secret = (await findSecrets(text)).map(({ value }) => value);
  const other: string[] = [];
  for (const [setting, name = "", double, single, bare, alone] of text.matchAll(SETTING)) {
    const value = double ?? single ?? alone ?? bare!.split(" #")[0]!.trim();
    if (!value || /^\$\{?\w+\}?$/.test(value)) continue;
    // A password that is also a word is known only beside its name.
    if (SECRET_NAME.test(name)) secret.push(isOrdinary(value) ? setting.trim() : value);
    else if (RANDOM.test(value)) secret.push(value);
    else if (value.length >= 8 && !isOrdinary(value)) other.push(value);
  }
  return { secret, other };
}
