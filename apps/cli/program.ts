import { Command, CommanderError, Option } from "commander";
import type { Graph } from "../../runtime/drive.ts";
import manifest from "../../package.json" with { type: "json" };
import { asTercetError, TercetError } from "../../state/errors.ts";
import { EXIT_CODES, resultWithoutRun } from "../../state/result.ts";
import { tuneForRuns } from "./engine.ts";
import { asTyped, print, printJson } from "./output.ts";

/** What every command is given: its argument, its flags, and the graph of the script that was started. */
export interface Invocation {
  argument: string;
  // Commander's flags are untyped; each command validates its own.
  flags: Record<string, any>;
  script?: Graph;
}

type Handler = (invocation: Invocation) => Promise<void>;

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function withLimits(command: Command, hasCoder: boolean = true): Command {
  if (hasCoder) command.option("--max-iterations <n>", "passes from coder to reviewer (default: 3)");
  return command
    .option("--max-calls <n>", "model calls (default: 200)")
    .option("--max-cost <usd>", "money, in US dollars")
    .option("--max-time <seconds>", "running time")
    .option("--timeout <seconds>", "how long a model call may stay silent (default: 120)")
    .option("--check-timeout <seconds>", "for one check (default: 120, or three times its baseline)");
}

function withSandboxFlags(command: Command): Command {
  return command
    .option("--env <name>", "a variable of yours that checks are given; repeatable", repeated)
    .option(
      "--allow-port <n>",
      "a port of this machine's loopback that checks may reach; repeatable",
      repeated,
    )
    .option("--network", "let checks use the network")
    .option("--no-sandbox", "run checks unisolated, with your own rights");
}

function withRunFlags(command: Command): Command {
  return withSandboxFlags(withLimits(command))
    .option("--check <command>", "a command that must exit 0; repeatable", repeated)
    .option("--candidates <n>", "coders that write side by side (default: 1)")
    .option("--graph <name>", "code, or basic, which executes nothing");
}

function withCheckFlags(command: Command): Command {
  return withSandboxFlags(withLimits(command, false))
    .option("--no-model", "use only the project's own tests, as happens with no key")
    .option("--check <command>", "a command that must exit 0; repeatable", repeated);
}

/** What follows `hook run`, as a request for a check. The built command has not parsed it yet. */
export function hookFlags(args: string[]): Invocation["flags"] {
  const flags = withCheckFlags(new Command().exitOverride()).parse(args, { from: "user" }).opts();
  return { ...flags, checks: flags.check };
}

/** Commands load their code when called, so that --help and `runs` start fast. */
function createProgram(script: Graph | undefined): Command {
  const program = new Command("tercet").description(manifest.description).version(manifest.version);
  program
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .allowExcessArguments(false);
  const add = (
    usage: string,
    description: string,
    load: () => Promise<Handler>,
    parent = program,
  ): Command => {
    const command = parent
      .command(usage)
      .description(description)
      .option("--json", "print the result as JSON");
    return command.action(async () =>
      (await load())({ argument: command.args[0] ?? "", flags: command.opts(), script }),
    );
  };
  const driving =
    (name: "run" | "check" | "resume" | "replay" | "write" | "analyze") => async (): Promise<Handler> =>
      (await import("./drive.ts"))[name];
  const inspecting =
    (name: "diff" | "apply" | "undo" | "verify" | "report" | "prune") => async (): Promise<Handler> =>
      (await import("./inspect.ts"))[name];
  const listing = (name: "runs" | "costs") => async (): Promise<Handler> =>
    (await import("./listings.ts"))[name];

  withRunFlags(
    add("run [requirement]", "turn a requirement into a tested and reviewed change", driving("run")),
  )
    .option("--file <path>", "read the requirement from a file, or - for stdin")
    .option(
      "--dir <folder>",
      `the project (default: ${script ? "a new folder under workspaces/" : "the current folder"})`,
    )
    .option("--approve", "pause after the plan")
    .option("--no-ask", "let the planner assume, where it would pause with a question")
    .option("--from <run-id>", "follow on from an earlier run, or repair what a check found")
    .option("--branch <name>", "begin from HEAD, and deliver one commit on this new branch");
  withCheckFlags(add("check [requirement]", "judge a change that is already written", driving("check")))
    .option(
      "--file <path>",
      "read the requirement from a file, or - for stdin (default: the commit messages)",
    )
    .option("--dir <folder>", "the project (default: the current folder)")
    .option(
      "--base <ref>",
      "a commit, or a range A..B (default: HEAD if there is uncommitted work, else the default branch)",
    )
    .addOption(
      new Option("--github", "in GitHub Actions: write the job summary and annotations").conflicts("json"),
    );
  const hook = program.command("hook").description("have Claude Code or Codex check each turn's change");
  const editHook = (name: "install" | "uninstall", description: string): Command =>
    add(
      `${name} <claude|codex>`,
      description,
      async () => (await import("../hook/install.ts"))[name],
      hook,
    ).option("--dir <folder>", "the project, or your home folder for all (default: the current folder)");
  withCheckFlags(editHook("install", "add the hook, with these flags for its checks"));
  editHook("uninstall", "take the hook out");
  withCheckFlags(hook.command("run").description("what the agent calls, with its event on stdin")).action(
    async () => (await import("../hook/hook.ts")).runHook(() => import("../hook/judge.ts")),
  );
  withSandboxFlags(
    add(
      "init",
      "find a project's checks, try them, and write tercet.toml",
      async () => (await import("./init.ts")).init,
    ),
  ).option("--dir <folder>", "the project (default: the current folder)");
  withLimits(add("write [brief]", "plan, draft and proofread a text", driving("write")))
    .option("--file <path>", "read the brief from a file, or - for stdin")
    .option("--sources <folder>", "where the files that the brief names lie", ".")
    .option("--encoding <name>", "of sources that are not UTF-8, such as gbk")
    .option("--out <file>", "the text (default: under workspaces/)");
  withLimits(
    add("analyze [question]", "answer a question about data, with a checked report", driving("analyze")),
  )
    .option("--file <path>", "read the question from a file, or - for stdin")
    .requiredOption("--data <file>", "a CSV, Excel or JSON file; repeatable", repeated)
    .option("--encoding <name>", "of text files that are not UTF-8, such as gbk")
    .option("--out <file>", "the Markdown report (default: under workspaces/)")
    .option("--no-sandbox", "run the scripts unisolated, with your own rights");
  withRunFlags(
    add(
      "batch <jobs.jsonl>",
      "run many jobs; --max-cost is for all together",
      async () => (await import("./batch.ts")).batch,
    ),
  )
    .option("--concurrency <n>", "jobs at once (default: 4; with workers, 1000)")
    .option("--model-calls <n>", "model calls at once (default: twice the jobs)")
    .option("--sandbox-runs <n>", "checks at once (default: the number of cores)");
  add("worker", "take jobs from TERCET_DATABASE_URL", async () => (await import("../queue/worker.ts")).worker)
    .option("--concurrency <n>", "jobs at once (default: 4)")
    .option("--model-calls <n>", "model calls at once (default: twice the jobs)")
    .option("--sandbox-runs <n>", "checks at once (default: the number of cores)")
    .option("--no-sandbox", "take jobs that ask for no sandbox")
    .option("--env <name>", "take jobs that ask for this variable; repeatable", repeated)
    .option("--allow-port <n>", "take jobs that ask for this port; repeatable", repeated)
    .option("--network", "take jobs that ask for the network");
  add("mcp", "serve other agents over stdio", async () => (await import("../mcp/server.ts")).mcp).option(
    "--dir <folder>",
    "a folder that it may work in; repeatable (default: the current one)",
    repeated,
  );
  withLimits(add("resume <run-id>", "go on with a run that stopped", driving("resume"))).option(
    "--answer <text>",
    "to the planner's question; or yes, no, or a correction of the plan",
  );
  add("show <run-id>", "what happened in a run", async () => (await import("./show.ts")).show).option(
    "--logs",
    "the full output of every command",
  );
  add("diff <run-id>", "a run's change, as a patch", inspecting("diff"));
  add("apply <run-id>", "put a run's change into its folder", inspecting("apply"));
  add("undo <run-id>", "take a run's change out again", inspecting("undo"));
  add("verify <run-id>", "run a run's checks on its folder as it is now", inspecting("verify"));
  add("replay <run-id>", "run it again from its recorded replies, with no model", driving("replay"));
  add("report <run-id>", "write a run's report", inspecting("report")).requiredOption(
    "--out <file>",
    "one HTML page, or Markdown if it ends in .md",
  );
  add("runs", "list runs, newest first", listing("runs"));
  add("costs", "spending by month, model and role", listing("costs"));
  add("prune", "remove old runs from the store", inspecting("prune")).requiredOption(
    "--days <n>",
    "keep the runs of the last n days",
  );
  add("doctor", "check the set-up, and say how to fix it", async () => (await import("./doctor.ts")).doctor);
  return program;
}

/** With a `script`, that graph is the one to run, and the word `run` may be left out. */
export async function main(script?: Graph): Promise<void> {
  const program = createProgram(script);
  const args = process.argv.slice(2);
  const isCommand = (name?: string): boolean => program.commands.some((command) => command.name() === name);
  if (script && !isCommand(args[0])) {
    args.unshift(["write", "analyze", "check"].find((name) => name === script.name) ?? "run");
    tuneForRuns();
  }
  // A reader that leaves, as `head` does, must not end a run.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (thrown) {
    if (thrown instanceof CommanderError && /help|version/.test(thrown.code)) {
      process.exitCode = thrown.exitCode && EXIT_CODES.error;
      return;
    }
    const { status, message } =
      thrown instanceof CommanderError
        ? new TercetError("usage", thrown.message.replace(/^error: /, ""), "See tercet --help.")
        : asTercetError(thrown);
    if (args.includes("--json")) printJson(resultWithoutRun(status, message));
    print(`tercet: ${asTyped(message)}`, process.stderr);
    process.exitCode = EXIT_CODES[status];
  }
}
