import { basename } from "node:path";
import { parse } from "smol-toml";
import type { Language } from "../../language.ts";
import { components, hasPytest, PYTHON_TEST, testsIn } from "./components.ts";
import { grammar, resolve } from "./grammar.ts";
import { installer } from "./installer.ts";
import { pytest } from "./pytest.ts";
import { toolchain } from "./toolchain.ts";
import { unittest } from "./unittest.ts";

/** Python loads these by itself, or in place of a test runner. */
const HOOKS =
  /(^|\/)((site|user)customize\.py|[^/]+\.pth)$|^(src\/)?(_?pytest|unittest|pluggy)(\.py$|\/)|^\.?venv\//;

export const python: Language = {
  name: "python",
  role(path) {
    if (path.endsWith(".py")) return PYTHON_TEST.test(path) ? "test" : "source";
    return /^(pyproject\.toml|requirements\.txt)$/.test(basename(path)) ? "manifest" : undefined;
  },
  grammar: (path) => (path.endsWith(".py") ? grammar : undefined),
  resolve,
  testSettings(path, text, { hooks }) {
    const name = basename(path);
    if (HOOKS.test(path)) return { fixed: { "how tests are run": text } };
    if (name === "conftest.py") return { fixed: { "pytest hooks": hooks.join("\n") } };
    if (/^(setup\.cfg|tox\.ini|\.?(pytest|ruff|mypy)\.(ini|toml))$/.test(name))
      return {
        fixed: { "pytest's options": /^addopts.*/m.exec(text)?.[0] },
        kept: { "the test settings": text },
      };
    if (name !== "pyproject.toml") return undefined;
    const { pytest, ruff, mypy, coverage } = (parse(text).tool ?? {}) as Record<string, any>;
    return {
      fixed: { "pytest's options": (pytest?.ini_options ?? pytest)?.addopts },
      kept: { pytest, ruff, mypy, coverage },
    };
  },
  components,
  infer: async (path, project) => (PYTHON_TEST.test(path) ? testsIn(".", project) : undefined),
  guide: async (project) => ((await hasPytest(project)) ? pytest : unittest).guide,
  runners: [pytest, unittest],
  toolchain,
  installer,
};
