import { join, relative } from "node:path";
import { expect } from "vitest";
import { file, HAPPY, plan, world } from "./world.ts";

// The slug job: the right change drops punctuation, and the wrong one drops digits too. The tester's test passes on
// both, so only the user's own test tells them apart.

const js = (pattern) => `exports.slug = (text) => text.toLowerCase().match(/${pattern}/g).join("-");\n`;
const jsCheck = (name, text, slug) => (from) =>
  `const { slug } = require("${from}");\nrequire("node:test").test("${name}", () => require("node:assert").equal(slug("${text}"), "${slug}"));\n`;
export const JS = {
  old: js("\\S+"),
  right: js("[a-z0-9]+"),
  wrong: js("[a-z]+"),
  users: jsCheck("keeps digits", "Top 10", "top-10"),
  testers: jsCheck("c1 drops punctuation", "Hi, you!", "hi-you"),
};

const py = (pattern) =>
  `import re\n\n\ndef slug(text):\n    return "-".join(re.findall(r"${pattern}", text.lower()))\n`;
const pyCheck = (name, text, slug) => (from) =>
  `import unittest\n\nfrom ${from} import slug\n\n\nclass Slug(unittest.TestCase):\n    def test_${name}(self):\n        self.assertEqual(slug("${text}"), "${slug}")\n`;
export const PY = {
  old: py("\\S+"),
  right: py("[a-z0-9]+"),
  wrong: py("[a-z]+"),
  users: pyCheck("keeps_digits", "Top 10", "top-10"),
  testers: pyCheck("c1_drops_punctuation", "Hi, you!", "hi-you"),
};

export interface SlugJob {
  /** The project, without the file that changes. */
  files: Record<string, string>;
  path: string;
  code: { old: string; right: string; wrong: string };
  /** The tester's files. */
  tests: Record<string, string>;
  setUp?: (dir: string) => unknown;
  request?: object;
  /** The folder to run in, if it is not the top. The tester's paths start there. */
  within?: string;
  /** Runs the command with these, instead of the library. */
  cli?: { flags: string[]; env: object };
}

const blocks = (files) =>
  Object.entries(files)
    .map(([path, text]) => file(path, text as string))
    .join("\n");

/** In one folder: the wrong change gets no PASS and changes nothing, and then the right one gets PASS. */
export async function expectToTellApart({
  files,
  path,
  code,
  tests,
  setUp,
  request,
  within = ".",
  cli,
}: SlugJob) {
  const inner = relative(within, path);
  let answer = code.wrong;
  const w = await world(
    {
      ...HAPPY,
      planner: () =>
        plan({ task_list: [{ id: 1, task: "drop punctuation", priority: "high", files: [inner] }] }),
      coder: () => file(inner, answer),
      tester: () => blocks(tests),
    },
    { ...files, [path]: code.old },
    cli?.env,
  );
  await setUp?.(w.dir);
  const [requirement, dir] = ["slug() must drop punctuation", join(w.dir, within)];
  const run = async () =>
    cli
      ? (await w.cli("run", requirement, "--dir", dir, "--max-iterations", "1", "--json", ...cli.flags)).json
      : w.run({ requirement, dir, maxIterations: 1, ...request });
  const wrong = await run();
  expect(wrong.status, wrong.message).toBeOneOf(["fail", "unverified"]);
  expect(w.read(path)).toBe(code.old);
  answer = code.right;
  const right = await run();
  expect(right.status, right.message).toBe("pass");
  expect(w.read(path)).toBe(code.right);
  return { w, wrong, right };
}
