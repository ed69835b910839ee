import { basename, join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { Check } from "../../../state/project.ts";
import type { FileRole, Language } from "../../language.ts";
import { stepsOf } from "../../shell-line.ts";
import { checkIn } from "../../steps.ts";
import type { ProjectView } from "../../view.ts";
import { goTest } from "./go-test.ts";
import { grammar } from "./grammar.ts";
import { installer } from "./installer.ts";
import { modulesOf, resolve, testedModules, workspaceOf } from "./modules.ts";
import { toolchain } from "./toolchain.ts";

/** What `go mod vendor` writes. Like a lock file, it is the package manager's and is delivered with go.mod. */
const VENDORED = /(^|\/)vendor\/(modules\.txt$|[a-z\d.-]+\.(?!js\/|css\/)[a-z]+\/[^/]+\/)/;

function role(path: string): FileRole | undefined {
  if (VENDORED.test(path) || /^go\.(work\.)?sum$/.test(basename(path))) return "lock";
  if (path.endsWith(".go")) return goTest.takes(path) ? "test" : "source";
  return /^go\.(mod|work)$/.test(basename(path)) ? "manifest" : undefined;
}

/** The build tags with which `make test` runs the tests. Without them, it would be another suite. */
async function tagsIn(makefile: string): Promise<string[]> {
  const recipe = /^tests? *:.*\n((?:\t.*\n?)*)/m.exec(makefile)?.[1] ?? "";
  const steps = await stepsOf(recipe.replace(/^\t[@-]*/gm, "").replace(/\$[({]GO\w*[)}](?= test)/g, "go"));
  const words =
    steps.map((step) => step.words.map(({ value }) => value)).find((each) => goTest.starts(each)) ?? [];
  const flat = words.flatMap((word) => word.split(/(?<=^--?tags)=/));
  const tags = flat.find((_, index) => /^--?tags$/.test(flat[index - 1] ?? ""));
  return tags && /^[\w., ]+$/.test(tags) ? ["-tags", tags] : [];
}

async function checkOf(dir: string, project: ProjectView): Promise<Check> {
  const tags = await tagsIn(project.text(join(dir, "Makefile")) || project.text("Makefile"));
  const check = checkIn(dir, "go", tags.length ? `go test ${shellWords(tags)}` : "go test");
  return workspaceOf(dir, project)?.lists === false ? { ...check, env: { GOWORK: "off" } } : check;
}

export const go: Language = {
  name: "go",
  role,
  grammar: (path) => (path.endsWith(".go") && !VENDORED.test(path) ? grammar : undefined),
  resolve,
  testSettings: (path, _, { hooks }) =>
    role(path) === "test" ? { fixed: { "a TestMain": hooks.join("\n") } } : undefined,
  components(project) {
    const tested = testedModules(project);
    return Array.fromAsync(modulesOf(project), async (module) => {
      const { dir } = module;
      const check = await checkOf(dir, project);
      return {
        dir,
        language: "go",
        checks: tested.includes(module) ? [check] : [],
        ...(check.env && { env: check.env }),
      };
    });
  },
  infer: async (path, component) => (goTest.takes(path) ? checkOf(".", component) : undefined),
  guide: async () => goTest.guide,
  runners: [goTest],
  toolchain,
  installer,
};
