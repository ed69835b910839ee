import { basename, extname } from "node:path";
import type { TestResult } from "../state/evidence.ts";
import { definedNames } from "../project/outline.ts";

const DECLARATION =
  /^\s*(?:async )?def (test\w*)|^func (Test\w+)|#\[(?:\w+::)?test\][^{]*?fn (\w+)|@[\w.]*Test\b[^{]*?void (\w+)|\b(?:test|it)(?:\.[\w.]+)?\(\s*(?:(["'`])(.+?)\5|\[)/gm;
const ASSERTION =
  /(?<!console\.)\bassert|\bexpect\b|\.should\b|\braises\(|\bfail\(|\b(t|b)\.(Error|Fatal|Fail)|\brequire\.[A-Z]|\b(strict|deep)\w*Equal\(|\b(equal|ok|throws)\(|should_panic/;

export function declaredTests(source: string): string[] {
  return Array.from(
    source.matchAll(DECLARATION),
    (match) => match[1] ?? match[2] ?? match[3] ?? match[4] ?? match[6] ?? "each",
  );
}

/** What is plainly wrong with an acceptance file, without running it. `changed` has the text of each source file. */
export function flawOf(
  path: string,
  source: string,
  changed: Record<string, string> = {},
): string | undefined {
  if (!declaredTests(source).length) return `${path} declares no test.`;
  if (
    !ASSERTION.test(
      source.replace(
        /^\s*(#(?!\[)|\/\/|import |from |(const|let|var) [^=]*= require\([^)]*\)[\w.]*;?$).*$/gm,
        "",
      ),
    )
  )
    return `${path} asserts nothing.`;
  const imports = source.match(/^\s*(from \S+ import|import|use) .*$|.*\brequire\(.*/gm)?.join("\n") ?? "";
  const imported = new Set(imports.match(/[\w$]+|\*/g));
  const names = Object.values(changed).flatMap(definedNames);
  const usesNone = !Object.keys(changed).some(
    (file) => imported.has(basename(file, extname(file))) || mentions(source, file),
  );
  const isShadowed = (name: string): boolean =>
    imported.has(name) || ((imported.has("*") || usesNone) && name !== "main");
  const redefined = definedNames(source).find((name) => names.includes(name) && isShadowed(name));
  return redefined && `${path} defines ${redefined} itself, so it does not test the real one.`;
}

export function mentions(text: string, path: string): boolean {
  return text.split(/[^\p{L}\d_.-]+/u).includes(basename(path));
}

/** A failure that lies in the test file's own text: the error names that file and none of the code under test. */
export function slipIn(
  result: TestResult,
  testFiles: string[],
  sources: string[],
): "syntax" | "name" | undefined {
  const message = result.message ?? "";
  const isOwn =
    testFiles.some((path) => mentions(`${result.id} ${message}`, path)) &&
    !sources.some((path) => mentions(message, path));
  if (!isOwn || /does not provide an export|Named export/.test(message)) return undefined;
  if (
    result.status === "error" &&
    /(Syntax|Indentation|Tab)Error|syntax error|expected .*, found/.test(message)
  )
    return "syntax";
  return /(Name|Reference)Error|fixture '\w+' not found|Cannot find module '\w/.test(message)
    ? "name"
    : undefined;
}
