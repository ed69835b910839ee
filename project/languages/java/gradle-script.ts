import type { TestSettings } from "../../language.ts";
import type { Coordinates } from "./pom.ts";

const STRING_OR_COMMENT = /"""[^]*?"""|'''[^]*?'''|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|\/\/.*|\/\*[^]*?\*\//g;

interface Statement {
  /** Without its comments. */
  text: string;
  from: number;
  to: number;
}

/** The top-level statements of a Groovy or Kotlin script. No grammar for either is at hand, so it goes by brackets. */
function statementsOf(script: string): Statement[] {
  const blank = (text: string): string => " ".repeat(text.length);
  const code = script.replace(STRING_OR_COMMENT, (text) => (text.startsWith("/") ? blank(text) : text));
  const statements: Statement[] = [];
  let [depth, from] = [0, 0];
  for (const { 0: mark, index } of `${script.replace(STRING_OR_COMMENT, blank)}\n`.matchAll(/[{}()\n;]/g)) {
    if ("{(".includes(mark)) depth++;
    else if ("})".includes(mark)) depth--;
    else if (!depth) {
      statements.push({ text: code.slice(from, index).trim(), from, to: index });
      from = index + 1;
    }
  }
  return statements;
}

/** Each statement, also of the blocks that only say which projects theirs apply to. */
export function settingsIn(script: string): string[] {
  return statementsOf(script).flatMap(({ text }) => {
    const [, inner] =
      /^(?:allprojects|subprojects|(?:project|configure)\(.*\))\s*\{([^]*)\}$/.exec(text) ?? [];
    return inner === undefined ? text : settingsIn(inner);
  });
}

export function gradleTestSettings(script: string): TestSettings {
  const statements = settingsIn(script);
  const aboutTests = statements.filter(
    (text) =>
      !/^(dependencies|plugins|include|description)\b/.test(text) && /\b(test|testing|\w*Test)\b/.test(text),
  );
  const included = statements
    .filter((text) => /^include\b/.test(text))
    .flatMap((text) => Array.from(text.matchAll(/["']:?(.+?)["']/g), ([, name]) => name));
  return {
    fixed: { "the test settings": aboutTests.join().replace(/\s+/g, "") },
    kept: Object.fromEntries(included.map((name) => [`the project ${name}`, true])),
  };
}

/** `script` with a dependency added, or moved to its version. */
export function withGradleDependency(
  script: string,
  { group, artifact, version, isForTests }: Coordinates,
): string {
  const named = new RegExp(`(?<=["']${RegExp.escape(`${group}:${artifact}`)})(:[^"':@]+)?(?=["':@])`, "g");
  if (named.test(script)) return script.replace(named, `:${version}`);
  // Both Groovy and Kotlin take this form.
  const entry = `    ${isForTests ? "testImplementation" : "implementation"}("${group}:${artifact}:${version}")\n`;
  const block = statementsOf(script).find(({ text }) => /^dependencies\s*\{/.test(text));
  if (!block) return `${script.trimEnd()}\n\ndependencies {\n${entry}}\n`;
  const end = script.lastIndexOf("}", block.to);
  return `${script.slice(0, end).trimEnd()}\n${entry}${script.slice(end)}`;
}
