import { basename } from "node:path";
import type { Language, TestSettings } from "../../language.ts";
import { components, firstCheck } from "./components.ts";
import { grammar, resolve } from "./grammar.ts";
import { installer } from "./installer.ts";
import { PYTHON_TEST } from "./layout.ts";
import { MANIFEST } from "./manifest.ts";
import { ownChecks } from "./own-command.ts";
import { pytest } from "./pytest.ts";
import { at, parseSettings, sectionsOf, type Table, tableAt } from "./settings.ts";
import { toolchain } from "./toolchain.ts";
import { toxIn } from "./tox.ts";
import { django, unittest } from "./unittest.ts";

/** Python loads these by itself, or in place of a test runner. */
const HOOKS =
  /(^|\/)((site|user)customize\.py|tercet_pytest(\.py|\/.*)|[^/]+\.pth)$|^(src\/)?(_?pytest|unittest|pluggy)(\.py$|\/)|^\.?venv\//;
const SETTINGS = /^(pyproject\.toml|setup\.cfg|\.coveragerc|\.?(tox|pytest|ruff|mypy)\.(ini|toml))$/;
const runners = [pytest, unittest, django];

function toolSettings(name: string, text: string): TestSettings {
  const settings = parseSettings(name, text);
  const unlessEmpty = (table: Table): Table | undefined => (Object.keys(table).length ? table : undefined);
  const sections = (tool: string): Table | undefined => unlessEmpty(sectionsOf(tool, name, settings));
  const { commands, env } = toxIn(settings);
  // Every other option of pytest's can change which tests run, or how they are judged.
  const { markers: _, testpaths, pythonpath, ...rest } = tableAt(sections("pytest"), "pytest");
  return {
    fixed: {
      "pytest's options": unlessEmpty(rest),
      "pytest's plugins": at(settings, "project", "entry-points", "pytest11"),
    },
    kept: {
      "pytest's paths": (testpaths ?? pythonpath) && [testpaths, pythonpath],
      "how tox runs the tests": commands.length ? { commands, env } : undefined,
      ...Object.fromEntries(
        ["ruff", "mypy", "coverage"].map((tool) => [`${tool}'s settings`, sections(tool)]),
      ),
    },
  };
}

export const python: Language = {
  name: "python",
  role(path) {
    if (MANIFEST.test(path) && !/\/(tests?|src\/.*)\/setup\.py$/.test(`/${path}`)) return "manifest";
    if (path.endsWith(".py")) return PYTHON_TEST.test(path) ? "test" : "source";
    return /^(uv|poetry)\.lock$/.test(basename(path)) ? "lock" : undefined;
  },
  grammar: (path) => (path.endsWith(".py") ? grammar : undefined),
  resolve,
  testSettings(path, text, { hooks }) {
    const name = basename(path);
    if (HOOKS.test(path)) return { fixed: { "how tests are run": text } };
    if (name === "conftest.py") return { fixed: { "pytest hooks": hooks.join("\n") } };
    return text && SETTINGS.test(name) ? toolSettings(name, text) : undefined;
  },
  components,
  infer: async (path, project) => (PYTHON_TEST.test(path) ? firstCheck(project) : undefined),
  async guide(project) {
    const { runner } = (await ownChecks(".", project))[0] ?? (await firstCheck(project));
    return runners.find(({ name }) => name === runner)!.guide;
  },
  runners,
  toolchain,
  installer,
};
