import type { Run } from "../runtime/run.ts";
import { describeStop, excerpt } from "../services/sandbox/excerpt.ts";
import type { Outcome } from "../services/sandbox/sandbox.ts";
import type { Copy } from "../services/workspace/copy.ts";

/** Without a sandbox: test runners on plain relative paths, with no flag that takes a value and no shell syntax. */
const ALLOWED =
  /^(python3? -m (pytest|unittest)|pytest|node --test|go test|cargo test|mvn test)( (-[qvx]|\.\/\.\.\.|(?!.*\.\.)\w[\w./:-]*))*$/;

const MAX_CHARS = 12_000;

function timeoutOf({ spec }: Run): number {
  return (spec.checkTimeout ?? 120) * 1000;
}

/** Runs a line that a model wrote, with the variables and services that the project's checks have. */
export async function runLine(run: Run, copy: Copy, line: string): Promise<Outcome> {
  if (!run.spec.sandbox && !run.spec.checks.includes(line) && !ALLOWED.test(line))
    throw new Error(
      "There is no sandbox, so only test commands may run, such as: python3 -m pytest tests/test_a.py",
    );
  const components = await run.project.components();
  const env = Object.assign({}, ...components.map((component) => component.env));
  const byPort = new Map(
    components.flatMap(({ services = [] }) => services).map((each) => [each.port, each]),
  );
  const outcome = await run.execute({
    env,
    services: [...byPort.values()],
    copy,
    line,
    timeoutMs: timeoutOf(run),
  });
  await run.record.log(line, outcome.output);
  return outcome;
}

/** A command that succeeds may be printing code, which an excerpt of its troubles would shred. */
export function showOutcome(run: Run, outcome: Outcome, maxChars: number = MAX_CHARS): string {
  const room = Math.min(maxChars, run.model.inputTokens / 2);
  const text = excerpt(outcome.output, outcome.exitCode === 0 ? Infinity : room / 2);
  const shown =
    text.length > room
      ? `${text.slice(0, room * 0.75)}\n[${text.length - room} characters are left out here]\n${text.slice(-room / 4)}`
      : text;
  return `${shown}\n${describeStop(outcome, timeoutOf(run))}`;
}
