import { describeConstraints } from "../../state/constraints.ts";
import type { EventOf, RunEvent } from "../../state/events.ts";
import type { Evidence } from "../../state/evidence.ts";
import { numberedCriteria, type Plan } from "../../state/plan.ts";
import { describeCheck } from "../../state/project.ts";
import { addUsage, NO_USAGE, type Usage } from "../../state/result.ts";
import { formatSeconds, print, type Style } from "./output.ts";
import { GUTTER } from "./wrap.ts";

/** Nodes with nothing of their own to say on an ordinary run. */
const QUIET = ["approval", "install", "merge", "judge", "deliver"];
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/** Where there is no terminal, a long wait gets a line this often. */
const REMINDER_MS = 10_000;

const wholeSeconds = (ms: number): string => `${Math.ceil(ms / 1000)} s`;
const indent = (lines: string[], mark: string = ""): string => lines.join("\n").replace(/^/gm, `    ${mark}`);

function planLines(plan: Plan): string[] {
  return [
    ...plan.task_list.map(({ id, priority, task }) => `${id}. [${priority}] ${task}`),
    ...numberedCriteria(plan),
    ...plan.interface.map((line) => `interface: ${line}`),
    ...describeConstraints(plan.constraints),
    ...plan.assumptions.map((line) => `assumes: ${line}`),
    ...plan.dependencies.map((line) => `installs: ${line}`),
  ];
}

function evidenceLines({
  brokenSuite,
  gaps,
  checks,
  passed,
  failed,
  failures,
  isPartial,
  oldFailures,
  flaky,
  waivers,
}: Evidence): string[] {
  if (brokenSuite ?? gaps) return [`back to the tester: ${brokenSuite ?? gaps}`];
  const gist = (message: string): string =>
    (/^.*(Error|assert|expected)(.*:\s*\n)?.*$/im.exec(message)?.[0] ?? message.split("\n")[0] ?? "")
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 160);
  return [
    `${checks.map(describeCheck).join(", ") || "checks"}: ${passed} pass, ${failed} fail${isPartial ? ", before the rest of the suite" : ""}`,
    ...failures.map(({ id, message }) => `✗ ${id}: ${gist(message)}`),
    ...oldFailures.map((id) => `failed before too: ${id}`),
    ...flaky.map((id) => `flaky: ${id}`),
    ...waivers.map(({ name, why }) => `needs confirming: ${name}: ${why}`),
  ];
}

function describeProgress({ label, done, total, leftMs }: EventOf<"progress">): string {
  const count = done && `${done}${total && total >= done ? ` of ${total}` : ""} tests`;
  return `${[count, leftMs && `about ${wholeSeconds(leftMs)} left`].filter(Boolean).join(", ") || "running"}: ${label}`;
}

/** Turns a run's events into lines, as they happen or from the record. */
export class Narrator {
  readonly active = new Map<string, { since: number; usage: Usage; retryAt?: number }>();

  private isCheck = false;

  describe(event: RunEvent): [text: string, style?: Style] | undefined {
    switch (event.type) {
      case "findings":
        this.isCheck = true;
        return undefined;
      case "start":
        return [`Run ${event.runId}: ${event.model}`, "bold"];
      case "node_start":
        this.active.set(event.node, { since: event.at, usage: NO_USAGE });
        return undefined;
      case "call": {
        const node = this.active.get(event.speaker.split("/")[0] ?? "");
        if (node) node.usage = addUsage(node.usage, event.usage);
        return undefined;
      }
      case "node_end": {
        const { calls, inputTokens, outputTokens } = this.active.get(event.node)?.usage ?? NO_USAGE;
        this.active.delete(event.node);
        if (event.error) return [`✗ ${event.node}  ${formatSeconds(event.ms)}`, "red"];
        const tokens = calls ? `, ${inputTokens} tokens in, ${outputTokens} out` : "";
        return QUIET.includes(event.node) || (event.node === "reviewer" && !calls)
          ? undefined
          : [`✓ ${event.node}  ${formatSeconds(event.ms)}${tokens}`, "dim"];
      }
      case "retry": {
        const { node, error, at, waitMs = 0 } = event;
        const waiting = this.active.get(node);
        if (waiting) waiting.retryAt = at + waitMs;
        return [
          `  ${node}: trying again in ${wholeSeconds(waitMs)} after: ${error.split(". ")[0]}`,
          "yellow",
        ];
      }
      case "note":
        return [`  ${event.node}: ${event.text}`, "dim"];
      case "answer":
        return [`  you: ${event.text}`];
      case "plan":
        return [`  planner:\n${indent(planLines(event.plan))}`];
      case "draft":
        return [
          event.files.length
            ? `  ${event.node}:\n${indent([event.preview.trimEnd()], GUTTER)}`
            : `  ${event.node}: changed nothing`,
        ];
      case "evidence":
        return [`  verifier:\n${indent(evidenceLines(event.evidence))}`];
      case "review": {
        const findings = event.review.findings.map(
          ({ message, blocking }) => `\n${indent([`${blocking ? "✗" : "·"} ${message}`])}`,
        );
        return [`  ${event.node}: ${event.review.verdict}${findings.join("")}`];
      }
      case "verdict":
        if (this.isCheck) return undefined;
        return [
          `Iteration ${event.iteration}: ${event.pass ? "no objections" : "FAIL"}`,
          ["bold", event.pass ? "green" : "red"],
        ];
      default:
        return undefined;
    }
  }
}

export interface Progress {
  onEvent: (event: RunEvent) => void;
  stop: () => void;
}

/** Progress on stderr: plain lines, and in a terminal also a live line for the nodes at work. */
export function showProgress(): Progress {
  const { stderr } = process;
  const narrator = new Narrator();
  const checks = new Map<string, EventOf<"progress">>();
  // A check that has gone quiet has ended, and one with a known length is the long one.
  const running = (): string[] =>
    [...checks.values()]
      .filter(({ at }) => Date.now() - at < 2500)
      .sort((a, b) => (b.total ?? 0) - (a.total ?? 0))
      .slice(0, 1)
      .map(describeProgress);
  const clear = (): void => {
    if (stderr.isTTY) stderr.write("\r\x1b[K");
  };
  const tick = (): void => {
    const nodes = [...narrator.active].map(([name, { since, usage, retryAt = 0 }]) => {
      const tokens = usage.calls ? `, ${usage.inputTokens + usage.outputTokens} tokens` : "";
      const now = Date.now();
      const state =
        retryAt > now ? `tries again in ${wholeSeconds(retryAt - now)}` : formatSeconds(now - since) + tokens;
      return `${name} ${state}`;
    });
    // In ASCII a line's length is its width, and nothing in it can move the cursor.
    const text = [...nodes, ...running()].join(" | ").replace(/[^ -~]/g, "?");
    const line = `${SPINNER[Math.floor(Date.now() / 100) % SPINNER.length]} ${text}`;
    if (nodes.length) stderr.write(`\r\x1b[K${line.slice(0, (stderr.columns || 80) - 1)}`);
  };
  const remind = (): void => {
    for (const text of running()) print(`  ${text}`, stderr);
    for (const [name, { retryAt = 0 }] of narrator.active)
      if (retryAt > Date.now())
        print(`  ${name}: trying again in ${wholeSeconds(retryAt - Date.now())}`, stderr);
  };
  const timer = (stderr.isTTY ? setInterval(tick, 100) : setInterval(remind, REMINDER_MS)).unref();
  return {
    onEvent(event) {
      if (event.type === "progress") checks.set(`${event.label} ${event.total}`, event);
      const line = narrator.describe(event);
      if (!line) return;
      if (event.type === "retry") timer.refresh();
      clear();
      print(line[0], stderr, line[1]);
    },
    stop() {
      clearInterval(timer);
      clear();
    },
  };
}
