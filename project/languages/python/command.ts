import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { stepsOf } from "../../shell-line.ts";
import type { ProjectView } from "../../view.ts";
import { hasSrcLayout } from "./layout.ts";

/** Python, started on a module or a script. */
export interface Invocation {
  /** The interpreter and its own flags. */
  python: string[];
  /** `-m` and a module, or a script. */
  target: string[];
  args: string[];
}

const INTERPRETER = /^(python|pypy)[\d.]*$/;
const MODULES: Record<string, string> = { pytest: "pytest", "py.test": "pytest", "django-admin": "django" };

/** Looks through `uv run`, `coverage run` and the like: the environment is there already, and they would go online. */
export function invocationOf(words: string[]): Invocation | undefined {
  const [first = "", second] = words;
  const program = basename(first);
  const startsAt = (from: number, test: RegExp): string[] => {
    const index = words.findIndex(
      (word, place) =>
        place >= from && test.test(basename(word)) && !/^--(with|python)$/.test(words[place - 1]!),
    );
    return index < 0 ? [] : words.slice(index);
  };
  if (/^(uv|poetry|pdm|pipenv|rye)$/.test(program) && second === "run")
    return invocationOf(startsAt(2, /^(python[\d.]*|py\.?test|coverage|django-admin|-m|.*\.py)$/));
  if (program === "coverage" && second === "run") return invocationOf(startsAt(2, /^(-m|.*\.py)$/));
  if (Object.hasOwn(MODULES, program))
    return invocationOf(["python3", "-m", MODULES[program]!, ...words.slice(1)]);
  if (program === "-m" || program.endsWith(".py")) return invocationOf(["python3", ...words]);
  const rest = INTERPRETER.test(program) ? startsAt(1, /^(-[a-zA-Z]*m|.*\.py)$/) : [];
  const [start, module = "", ...args] = rest;
  if (!start) return undefined;
  // An environment's folder may be missing, and is first on the PATH if it is not.
  const python = [/^python3?$/.test(program) ? "python3" : first, ...words.slice(1, -rest.length)];
  if (start.endsWith(".py")) return { python, target: [start], args: rest.slice(1) };
  if (module === "coverage") return invocationOf(rest.slice(1));
  return { python: start === "-m" ? python : [...python, start.slice(0, -1)], target: ["-m", module], args };
}

/** A runner's command, with `start` in place of the words that start it. Its variables and arguments stay as written. */
export async function restart(
  command: string,
  start: (given: Invocation) => string = ({ python, target }) => shellWords([...python, ...target]),
): Promise<string> {
  const words = (await stepsOf(command)).at(-1)?.words ?? [];
  const given = invocationOf(words.map(({ value }) => value));
  if (!given) return command;
  // The run's own packages come by this variable too.
  const variables = command
    .slice(0, words[0]!.from)
    .replace(/\bPYTHONPATH=("[^"]*"|'[^']*'|\S*)/, (whole) =>
      /\$\{?PYTHONPATH/.test(whole) ? whole : `${whole}:"$PYTHONPATH"`,
    );
  return variables + start(given) + command.slice(words.at(-given.args.length - 1)!.to);
}

/** A `src` layout is imported from the candidate, even if another copy of the package is installed. */
export function pathLine(project: ProjectView): string {
  return `export PYTHONPATH="${hasSrcLayout(project) ? "$PWD/src:" : ""}\${PYTHONPATH:+$PYTHONPATH:}$TERCET_OUT"`;
}
