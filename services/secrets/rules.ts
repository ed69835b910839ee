export interface Finding {
  at: number;
  value: string;
}

/** Text without any of these holds nothing that a rule could find. */
const WORTH_A_SCAN = /[\w+/=.-]{20}|:\/\/|PRIVATE KEY/;
/** Escapes and colour codes end in a letter, which would pass for the start of the token after them. */
// oxlint-disable-next-line no-control-regex
const SEPARATOR = /\\[nrt]|(?:\x1b|\\u001b)\[[\d;]{0,20}[mK]/g;
/** On megabytes without a break, a pattern overflows the stack. No secret is longer than the overlap. */
const [WINDOW, OVERLAP] = [2 ** 18, 2 ** 14];
/** These take only whole keys and whole URLs, or obey comments in the text. */
const REPLACED_RULES = /-(privatekey|gcp|basicauth|database-connection-string|filter-comments)$/;

/** What the library has no rule for. The first group is the secret. */
const TOKENS = [
  /(?<![\w-])((?:sk-|ya29\.|GOCSPX-|AIza|lsv2_|pypi-AgE|AGE-SECRET-KEY-)(?=[\w-]{0,200}[A-Za-z\d]{16})[\w-]{20,})/dg,
  /\b((?:AKIA|ASIA)[A-Z\d]{16})\b/dg,
  /(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,})/dg,
  // A PEM file in base64, as in a kubeconfig, and the private numbers of a JSON Web Key.
  /(LS0tLS1CRUdJTi[A-Za-z\d+/=]{40,})/dg,
  /"(?:d|p|q|dp|dq|qi)": ?"([\w-]{40,})"/dg,
  // Anything random that is called a secret.
  /(?:(?:secret|token|passw(?:or)?d|(?:api|access|account|secret|private)[_-]?key)\\?["']?[ \t]{0,9}[:=]>?[ \t]{0,9}\\?["']?|\bBearer )(?=[\w+/~-]{0,40}\d[a-z]+\d)([\w+/~-]{20,}=*)(?![\w(])/dgi,
];
const URL_LOGIN = /:\/\/([^\s:/@"'\\]{0,100}):([^\s/"'\\${}<>]{1,200})@/dg;
const DUMMY_PASSWORD = /^(pass(word|wd)?|pwd?|secret|test|.{1,3}|(.)\3+|%\(?\w*\)?s)$/i;

const KIND = "[A-Z\\d ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}";
const GAP = "(?:(?!----)[^]){0,200}?";
const KEY_LINE = "[A-Za-z\\d+/=]{40,}";
/** Either end marks a key, since a command may print only its head or its tail. PuTTY has a format of its own. */
const KEY_BODIES = [
  new RegExp(`(?:BEGIN ${KIND}|Private-Lines: \\d+)((?:${GAP}${KEY_LINE}){1,200})`, "dg"),
  new RegExp(`END (?=${KIND})(?<=((?:${KEY_LINE}${GAP}){1,200})-{4,5} ?END )`, "dg"),
];
const KEY_LINES = new RegExp(`${KEY_LINE}|(?<![A-Za-z\\d+/=])[A-Za-z\\d+/=]{8,}(?=\\W*(=\\w{4}\\W*)?$)`, "g");

/** A word or a small number. Masking it wherever it occurs would garble ordinary text. */
export function isOrdinary(value: string): boolean {
  return value.length < 6 || /^([A-Z]?[a-z_]{0,11}|[A-Z]{0,11}|[\d.]{0,11})$/.test(value);
}

/** A file that is a private key and nothing else. */
export function isBareKey(text: string): boolean {
  return /^\s*(-{4,5} ?BEGIN [A-Z\d ]+-{4,5}[^]*)?(-{4,5} ?BEGIN [A-Z\d ]*PRIVATE KEY[^]*-{4,5}\s*$|PuTTY-User-Key-File-)/.test(
    text,
  );
}

/** A key is masked line by line, so that it is known in any quoting and line numbers stay right. */
function* privateKeyLines(text: string): Generator<Finding> {
  for (const body of KEY_BODIES.flatMap((pattern) => [...text.matchAll(pattern)])) {
    for (const line of body[1]!.matchAll(KEY_LINES))
      yield { at: body.indices![1]![0] + line.index, value: line[0] };
  }
}

function* urlPasswords(text: string): Generator<Finding> {
  for (const { 1: user = "", 2: password = "", indices } of text.matchAll(URL_LOGIN)) {
    if (password === user || DUMMY_PASSWORD.test(password)) continue;
    yield isOrdinary(password)
      ? { at: indices![1]![0], value: `${user}:${password}` }
      : { at: indices![2]![0], value: password };
  }
}

/** Runs secretlint's rules without its core, which profiles each call and is quadratic in the findings. */
async function libraryFindings(content: string): Promise<Finding[]> {
  const { rules } = await import("@secretlint/secretlint-rule-preset-recommend");
  const findings: Finding[] = [];
  const context = {
    createTranslator: () => (_id: string, data: object) => Object.values(data ?? {}),
    report({ message, range: [from, to] }: { message: unknown[]; range: [number, number] }): void {
      // A range may start at the secret's name, so the value that the rule quotes comes first.
      const quoted = message.find(
        (part): part is string => typeof part === "string" && part.length === to - from,
      );
      const value = quoted ?? content.slice(from, to);
      findings.push({ at: content.indexOf(value, from), value });
    },
  };
  for (const rule of rules.filter(({ meta }) => !REPLACED_RULES.test(meta.id)))
    await rule.create(context as never, {}).file?.({ content, filePath: "text", ext: "" } as never);
  return findings;
}

async function scan(given: string): Promise<Finding[]> {
  if (!WORTH_A_SCAN.test(given)) return [];
  const text = given.replace(SEPARATOR, (separator) => " ".repeat(separator.length));
  const tokens = TOKENS.flatMap((pattern) =>
    Array.from(text.matchAll(pattern), (match) => ({ at: match.indices![1]![0], value: match[1]! })),
  );
  return [
    ...tokens,
    ...privateKeyLines(text),
    ...urlPasswords(text),
    ...(await libraryFindings(text)),
  ].filter(({ at, value }) => given.startsWith(value, at));
}

/** The secrets that can be told by their form. */
export async function findSecrets(text: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (let start = 0; start < text.length; start += WINDOW) {
    for (const { at, value } of await scan(text.slice(start, start + WINDOW + OVERLAP)))
      if (at < WINDOW && value.length <= OVERLAP) findings.push({ at: start + at, value });
  }
  return findings;
}
