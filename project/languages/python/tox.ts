import { shellWords } from "../../../services/process.ts";
import { at, listAt, parseIni, stringsAt, type Table, tableAt } from "./settings.ts";

/** tox's default environment. tox itself cannot run offline, since it installs first. */
export interface Tox {
  commands: string[];
  env: Record<string, string>;
  deps: string[];
  /** The extras and dependency groups that it installs. */
  groups: string[];
}

const KNOWN: Record<string, string> = {
  envpython: "python3",
  toxinidir: ".",
  toxroot: ".",
  envtmpdir: "/tmp/tox",
  "/": "/",
  ":": ":",
};
/** A line such as `py312: pytest` is for some environments only. */
const CONDITIONAL = /^[\w!{},.-]+ *:\s/;

/** Nothing for a text with a value that only tox has. */
function substitute(text: string): string | [] {
  const done = text
    .replace(/\{(?:posargs|env:\w+(?=:)):?([^{}]*)\}/g, "$1")
    .replace(/\{([\w/:]+)\}/g, (whole, name: string) => KNOWN[name.replaceAll("_", "")] ?? whole);
  return /\{[\w[][^"]*\}/.test(done) ? [] : done.trim();
}

function wordsIn(list: unknown): string[] {
  return listAt(list).flatMap((word) => (typeof word === "string" ? word : wordsIn(at(word, "default"))));
}

/** Of the words that only tox could fill in, just a `--flag=value` can go without giving the next another meaning. */
function commandLine(list: unknown): string | [] {
  const words = wordsIn(list);
  if (words.some((word) => Array.isArray(substitute(word)) && !/^--[\w-]+=/.test(word))) return [];
  return shellWords(words.flatMap((word) => substitute(word) || []));
}

/** From the parsed `tox.ini`, `tox.toml` or `pyproject.toml`. */
export function toxIn(settings: Table): Tox {
  const native = tableAt(settings, "tool", "tox");
  const ini = typeof native.legacy_tox_ini === "string" ? parseIni(native.legacy_tox_ini) : settings;
  const base = ini.testenv ?? native.env_run_base ?? settings.env_run_base;
  const lines = (...keys: string[]): string[] =>
    keys
      .flatMap((key) => stringsAt(base, key))
      .flatMap((line) => {
        const [, section, key = ""] = /^\{\[(.+)\](\w+)\}$/.exec(line) ?? [];
        return section ? stringsAt(ini, section, key) : line;
      })
      .filter((line) => !CONDITIONAL.test(line))
      .flatMap(substitute);
  const set = Object.entries(tableAt(base, "set_env")).flatMap(([name, value]) =>
    typeof value === "string" ? substitute(`${name}=${value}`) : [],
  );
  const commands = [
    ...lines("commands"),
    ...listAt(base, "commands").filter(Array.isArray).flatMap(commandLine),
  ];
  return {
    commands:
      (at(base, "changedir") ?? at(base, "change_dir"))
        ? []
        : commands.map((line) => line.replace(/^- */, "")),
    env: Object.fromEntries(
      [...lines("setenv", "set_env"), ...set].flatMap((line) => {
        const [, name, value = ""] = /^([A-Za-z_]\w*) *= *(.*)/.exec(line) ?? [];
        return name ? [[name, value]] : [];
      }),
    ),
    deps: lines("deps"),
    groups: lines("extras", "dependency_groups").flatMap((line) => line.split(/, */)),
  };
}
