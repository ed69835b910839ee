import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { shellWords } from "../../services/process.ts";
import { readUserText, replaceFile } from "../../services/text-file.ts";
import { realPath } from "../../services/workspace/places.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import { parseFlags, RunOptions } from "../../state/options.ts";
import { print, printJson } from "../cli/output.ts";
import type { Invocation } from "../cli/program.ts";

export const STOP_TIMEOUT_S = 1800;
const TIMEOUTS = { UserPromptSubmit: 120, Stop: STOP_TIMEOUT_S };
const EVENTS = ["UserPromptSubmit", "Stop"] as const;
/** `variable` moves a client's folder in the home folder. */
const CLIENTS: Record<string, Record<"file" | "variable" | "next", string>> = {
  claude: {
    file: "settings.json",
    variable: "CLAUDE_CONFIG_DIR",
    next: "It applies from Claude Code's next session.",
  },
  codex: {
    file: "hooks.json",
    variable: "CODEX_HOME",
    next: "Codex runs it once you have trusted it, at its next start or in /hooks.",
  },
};
/** The second form is that of a graph script, which can have any name. */
const OURS = /\btercet(\.js)?'? hook run\b|\.[jt]s'? hook run\b.* \|\| exit 1$/s;
const isOurs = (hook: { command?: string }): boolean => OURS.test(hook.command ?? "");

const Group = z.looseObject({ hooks: z.array(z.looseObject({ command: z.string().optional() })).optional() });
type Group = z.output<typeof Group>;
const Groups = z.array(Group).optional();
const Settings = z.looseObject({
  hooks: z.looseObject({ UserPromptSubmit: Groups, Stop: Groups }).optional(),
});
type Settings = z.output<typeof Settings>;

/** Plain `tercet` where that is this very program, so that the file can be shared. */
function program(): string[] {
  const script = realpathSync(process.argv[1]!);
  const found = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "tercet"))
    .find((path) => !path.includes("node_modules/.bin/") && existsSync(path));
  return found && realpathSync(found) === script ? ["tercet"] : [process.execPath, script];
}

function commandFor(flags: Invocation["flags"]): string {
  parseFlags(RunOptions.partial(), { ...flags, checks: flags.check });
  const words = Object.entries(flags).flatMap(([key, value]) => {
    const name = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    if (value === true) return key === "network" ? "--network" : [];
    return value === false ? `--no-${name}` : [value].flat().map((one) => `--${name}=${one}`);
  });
  // A Tercet that is too old for this command exits 2, on which the client would discard the user's prompt.
  return `${shellWords([...program(), "hook", "run", ...words])} || exit 1`;
}

function parse(file: string, text: string): Settings {
  try {
    const settings = JSON.parse(text.trim() || "{}");
    const issue = Settings.safeParse(settings).error?.issues[0];
    if (issue) throw new Error(`${issue.path.join(".") || "the whole"}: ${issue.message}`);
    // Zod's own copy would have its keys in another order.
    return settings;
  } catch (error) {
    const cause = `${file} is left as it is, since it is not valid settings in plain JSON (${messageOf(error)})`;
    throw new TercetError("input", cause, "Mend it, with no comments or trailing commas, and try again.");
  }
}

/** Takes our entries out and, with a `command`, puts one where the first was. The rest stays, in its order. */
function withHook(settings: Settings, command?: string): Settings {
  const hooks = { ...settings.hooks };
  for (const event of EVENTS) {
    const fresh = command ? [{ type: "command", command, timeout: TIMEOUTS[event] }] : [];
    const groups = (hooks[event] ?? []).flatMap<Group>((group) => {
      if (!group.hooks?.some(isOurs)) return group;
      const kept = group.hooks.flatMap((hook): (typeof hook)[] => (isOurs(hook) ? fresh.splice(0) : [hook]));
      return kept.length ? { ...group, hooks: kept } : [];
    });
    if (fresh.length) groups.push({ hooks: fresh });
    hooks[event] = groups.length ? groups : undefined;
  }
  return { ...settings, hooks: Object.values(hooks).some(Boolean) ? hooks : undefined };
}

/** Through a link, and with the file's own indentation, line ends and mode. */
function save(file: string, settings: Settings, old: string): void {
  mkdirSync(dirname(file), { recursive: true });
  const exists = Boolean(lstatSync(file, { throwIfNoEntry: false }));
  const target = exists ? realpathSync(file) : file;
  const text = `${JSON.stringify(settings, null, /^[ \t]+/m.exec(old)?.[0] ?? 2)}\n`;
  const hasCrlf = exists && readFileSync(target).includes("\r");
  const mode = exists ? statSync(target).mode : undefined;
  replaceFile(target, hasCrlf ? text.replaceAll("\n", "\r\n") : text, mode);
}

function editor(isInstall: boolean): (invocation: Invocation) => Promise<void> {
  return async ({ argument, flags: { dir = ".", json, ...flags } }) => {
    const client = Object.hasOwn(CLIENTS, argument) ? CLIENTS[argument] : undefined;
    if (!client)
      throw new TercetError("usage", `There is no hook for "${argument}"`, "Give claude or codex.");
    if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory())
      throw new TercetError("input", `${dir} is not a folder`, "Check --dir.");
    const moved = realPath(resolve(dir)) === realPath(homedir()) && process.env[client.variable];
    const file = resolve(moved || join(dir, `.${argument}`), client.file);
    const old = existsSync(file) ? readUserText(file) : "";
    const before = parse(file, old);
    const after = withHook(before, isInstall ? commandFor(flags) : undefined);
    const hadOurs = EVENTS.some((event) => before.hooks?.[event]?.some(({ hooks }) => hooks?.some(isOurs)));
    const changed = isInstall ? JSON.stringify(before) !== JSON.stringify(after) : hadOurs;
    try {
      if (changed) save(file, after, old);
    } catch (error) {
      throw new TercetError(
        "input",
        `${file} cannot be written (${messageOf(error)})`,
        "Check its path and permissions.",
      );
    }
    if (json) return printJson({ file, changed });
    if (!isInstall) return print(`The hook is ${changed ? "no longer" : "not"} in ${file}.`);
    print(`The hook is ${changed ? "now" : "already"} in ${file}. ${client.next}`);
    if (flags.model !== false && !flags.maxCost)
      print(
        "If Tercet finds a key, each change costs model calls. To limit that, install with --max-cost or --no-model.",
      );
    if (program()[0] !== "tercet")
      print(
        "It names Tercet by its path on this machine. To share the file, put tercet on the PATH and install again.",
      );
  };
}

export const install = editor(true);
export const uninstall = editor(false);
