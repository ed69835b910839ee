import { parse } from "smol-toml";
import type { ProjectView } from "../../view.ts";

export type Table = Record<string, unknown>;

/** What lies at a path of keys. A project's settings may have any shape, so nothing here throws. */
export function at(value: unknown, ...keys: string[]): unknown {
  return keys.reduce((inner, key) => (inner as Table | undefined)?.[key], value);
}

export function tableAt(value: unknown, ...keys: string[]): Table {
  const found = at(value, ...keys);
  return found && typeof found === "object" ? (found as Table) : {};
}

/** A TOML list, or the lines of an INI value. */
export function listAt(value: unknown, ...keys: string[]): unknown[] {
  const found = at(value, ...keys) ?? [];
  return typeof found === "string" ? found.split("\n").filter(Boolean) : [found].flat();
}

export function stringsAt(value: unknown, ...keys: string[]): string[] {
  return listAt(value, ...keys).filter((item) => typeof item === "string");
}

/** As Python's configparser reads it: an indented line goes on with the value above. */
export function parseIni(text: string): Record<string, Record<string, string>> {
  const sections = new Map<string, Record<string, string>>();
  let [section, key] = [{} as Record<string, string>, ""];
  for (const line of text.replace(/\\\r?\n\s*/g, "").split(/\r?\n/)) {
    if (/^\s*([#;]|$)/.test(line)) continue;
    const header = /^\[(.+)\]/.exec(line)?.[1];
    const [, name, value = ""] = /^\s*([^=:]+?)\s*[=:]\s*(.*)/.exec(line) ?? [];
    if (header) [section, key] = [sections.getOrInsert(header, {}), ""];
    else if (key && /^\s/.test(line)) section[key] = `${section[key]}\n${line.trim()}`.trim();
    else if (name) section[(key = name)] = value.trim();
  }
  return Object.fromEntries(sections);
}

export function parseSettings(path: string, text: string): Table {
  return /\.(toml|lock)$/.test(path) ? parse(text) : parseIni(text);
}

/** Empty if the file is missing or broken: the project's own tool will say what is wrong with it. */
export function settingsOf(path: string, text: string): Table {
  try {
    return parseSettings(path, text);
  } catch {
    return {};
  }
}

export function settingsIn(project: ProjectView, path: string): Table {
  return settingsOf(path, project.text(path));
}

/** The sections of one file that configure a tool, by where tools look for them. */
export function sectionsOf(tool: string, path: string, settings: Table): Table {
  if (path.endsWith("pyproject.toml")) {
    const own = tableAt(settings, "tool", tool);
    return Object.keys(own).length ? { [tool]: own.ini_options ?? own } : {};
  }
  if (new RegExp(`(^|/)\\.?${tool}(rc|\\.ini|\\.toml)?$`).test(path))
    return { ...settings, [tool]: settings[tool] ?? {} };
  const own = Object.entries(settings).map(([name, value]) => [name.replace("tool:", ""), value] as const);
  return Object.fromEntries(own.filter(([name]) => name.split(/[:-]/)[0] === tool));
}

/** A tool's main settings, if the project has any for it. */
export function configOf(tool: string, project: ProjectView): Table | undefined {
  const own = [".toml", ".ini"].flatMap((end) => [tool + end, `.${tool}${end}`]);
  for (const path of [...own, "pyproject.toml", "tox.ini", "setup.cfg"].filter((each) => project.has(each))) {
    const sections = sectionsOf(tool, path, settingsIn(project, path));
    if (tool in sections) return tableAt(sections, tool);
  }
  return undefined;
}
