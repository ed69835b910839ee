import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import { type Graph, runGraph } from "../../runtime/drive.ts";
import type { Host } from "../../runtime/open-run.ts";
import { realPath } from "../../services/workspace/places.ts";
import { TercetError } from "../../state/errors.ts";
import type { RunEvent } from "../../state/events.ts";
import { describeFinding, type Finding } from "../../state/findings.ts";
import type { RunRequest } from "../../state/options.ts";
import { EXIT_CODES, isFinal, type RunResult } from "../../state/result.ts";
import { asMarkdown } from "../report/markdown.ts";
import { renderReport } from "../report/report.ts";
import { interruptSignal } from "./interrupt.ts";
import { harmless, print } from "./output.ts";
import { Narrator } from "./progress.ts";

/** GitHub shows no more of one level in a step. The summary has them all. */
const MAX_OF_A_LEVEL = 10;

function annotation(level: Finding["level"], properties: object, message: string): string {
  const escaped = (text: string, special: RegExp): string =>
    harmless(text).replace(special, encodeURIComponent);
  const pairs = Object.entries(properties).flatMap(([name, value]) =>
    value ? `${name}=${escaped(String(value), /[%\n:,]/g)}` : [],
  );
  return `::${level} ${pairs.join(",")}::${escaped(message, /[%\n]/g)}`;
}

function annotations(result: RunResult, dir: string): string[] {
  const { status, message, findings = [], newTests = [] } = result;
  if (!isFinal(result)) return [annotation("error", { title: `Tercet: ${status}` }, message)];
  const top = realPath(process.env.GITHUB_WORKSPACE ?? process.cwd());
  const levels = Map.groupBy(findings, ({ level }) => level).values();
  return Array.from(
    levels.flatMap((ofLevel) => ofLevel.slice(0, MAX_OF_A_LEVEL)),
    (finding) => {
      const { level, kind, file, line, endLine } = finding;
      // Tercet's own tests are not in the pull request, so there is no line to point at.
      const place = file &&
        !newTests.includes(file) && { file: relative(top, resolve(dir, file)), line, endLine };
      const words = describeFinding(place ? { ...finding, file: undefined } : finding);
      return annotation(level, { ...place, title: `Tercet: ${kind}` }, words);
    },
  );
}

/** Runs a check as a step of GitHub Actions, and gives that its summary, annotations and outputs. */
export async function asGitHubStep(graph: Graph, request: RunRequest, host: Host): Promise<void> {
  const { GITHUB_STEP_SUMMARY: summary, GITHUB_OUTPUT: outputs, GITHUB_EVENT_NAME: event } = process.env;
  if (!summary)
    throw new TercetError(
      "usage",
      "--github is for GitHub Actions, and GITHUB_STEP_SUMMARY is not set",
      "Leave it out.",
    );
  if (event === "pull_request_target")
    throw new TercetError(
      "usage",
      "pull_request_target would run a fork's code beside your secrets",
      "Use pull_request.",
    );

  // The runner obeys commands in what a step prints, and a test can print anything. One stream keeps the order.
  const [token, narrator] = [randomUUID(), new Narrator()];
  print(`::stop-commands::${token}`);
  const onEvent = (happened: RunEvent): void => {
    const line = narrator.describe(happened);
    if (line) print(line[0]);
  };
  const result = await runGraph(graph, request, { host, signal: interruptSignal(), onEvent });
  const { runId, status, message, findings = [] } = result;
  print([...findings.map(describeFinding), `${status.toUpperCase()}: ${message}`].join("\n\n"));
  print([`::${token}::`, ...annotations(result, realPath(resolve(request.dir ?? ".")))].join("\n"));

  const refusal = asMarkdown([{ is: "banner", status, body: [{ is: "paragraph", text: message }] }]);
  appendFileSync(summary, runId ? await renderReport(host.store, runId, "markdown") : refusal);
  if (outputs) appendFileSync(outputs, `status=${status}\nrun-id=${runId ?? ""}\n`);
  process.exitCode = EXIT_CODES[status];
}
