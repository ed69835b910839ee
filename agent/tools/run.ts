import { z } from "zod";
import { describeStop, excerpt } from "../../services/sandbox/excerpt.ts";
import { undoSideEffects } from "../side-effects.ts";
import { defineTool, type Tool } from "./tool.ts";

/** Without a sandbox: test runners on plain relative paths, with no flag that takes a value and no shell syntax. */
const ALLOWED =
  /^(python3? -m (pytest|unittest)|pytest|node --test|go test|cargo test|mvn test)( (-[qvx]|\.\/\.\.\.|(?!.*\.\.)\w[\w./:-]*))*$/;

export const runCommand: Tool = defineTool({
  name: "run",
  description: "Run a shell line, offline",
  input: z.object({ command: z.string() }),
  async run({ command }, desk) {
    const { run, copy } = desk;
    const { sandbox, checks, checkTimeout = 120 } = run.spec;
    if (!sandbox && !checks.includes(command) && !ALLOWED.test(command)) {
      throw new Error(
        "There is no sandbox, so only test commands may run, such as: python3 -m pytest tests/test_a.py",
      );
    }
    // A package that the coder has added to a manifest is there for its next command.
    const { tree: before, problems } = await run.project.packages.settle(
      await copy.snapshot(),
      desk.start ?? (await run.base()),
    );
    if (before !== copy.tree) await copy.checkOut(before);
    const components = await run.project.components();
    const needs = {
      env: Object.assign({}, ...components.map(({ env }) => env)),
      services: [
        ...new Map(
          components.flatMap(({ services = [] }) => services).map((each) => [each.port, each]),
        ).values(),
      ],
    };
    const outcome = await run.execute({ ...needs, copy, line: command, timeoutMs: checkTimeout * 1000 });
    await run.record.log(command, outcome.output);
    const output = copy.seen.show(excerpt(outcome.output, 6000));
    const undone = await undoSideEffects(desk, command, before);
    return [...problems, output, describeStop(outcome, checkTimeout * 1000) + undone].join("\n");
  },
});
