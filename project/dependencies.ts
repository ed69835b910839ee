import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { hostEnvironment, runProcess, shellWords } from "../services/process.ts";
import type { Run } from "../runtime/run.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { rewrite } from "../services/workspace/edit.ts";
import { excerpt } from "../services/sandbox/excerpt.ts";

interface Installer {
  /** A registry name and perhaps a version. A URL, a path or a flag never matches. */
  spec: RegExp;
  /** The files that record a dependency; the first shows that a project uses this ecosystem. */
  manifests: string[];
  install(run: Run, copy: Copy, spec: string): Promise<void>;
}

/** The one step with network. It runs outside the sandbox, on the user's own files, before a model has written any. */
async function host(run: Run, cwd: string, [program = "", ...args]: string[]): Promise<void> {
  const env = {
    ...hostEnvironment(),
    npm_config_ignore_scripts: "true",
    YARN_ENABLE_SCRIPTS: "false",
    YARN_ENABLE_IMMUTABLE_INSTALLS: "false",
  };
  const { exitCode, stdout, stderr } = await runProcess(program, args, {
    cwd,
    env,
    timeoutMs: 600_000,
    signal: run.signal,
  });
  if (exitCode !== 0) throw new Error(excerpt(`${stdout.toString()}${stderr.toString()}`, 300));
}

function edit(copy: Copy, path: string, change: (text: string) => string): void {
  const old = copy.read(path);
  const text = change(old?.toString() ?? "");
  copy.write(path, old ? rewrite(old, text) : text);
}

async function isPresent(run: Run, copy: Copy, line: string[]): Promise<boolean> {
  return (await run.execute({ copy, line: shellWords(line), timeoutMs: 30_000 })).exitCode === 0;
}

const npm: Installer = {
  spec: /^(@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*(@[\^~]?\d[\w.-]*)?$/,
  manifests: ["package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"],
  async install(run, copy, spec) {
    const name = spec.replace(/(?<=.)@.*/, "");
    if (isBuiltin(name) || new RegExp(`"${name}"\\s*:\\s*"`).test(copy.text("package.json"))) return;
    const { packages } = run;
    const settings = join(run.spec.dir, ".npmrc");
    const userSettings = existsSync(settings) ? [`--globalconfig=${settings}`] : [];
    await host(run, packages, ["npm", "install", "--prefix=.", "--no-audit", ...userSettings, spec]);
    const { version } = JSON.parse(
      readFileSync(join(packages, "node_modules", name, "package.json"), "utf8"),
    );

    const wanted = `${name}@^${version}`;
    if (copy.read("package-lock.json"))
      await host(run, copy.dir, [
        "npm",
        "install",
        "--package-lock-only",
        "--no-audit",
        ...userSettings,
        wanted,
      ]);
    else if (copy.read("pnpm-lock.yaml"))
      await host(run, copy.dir, ["pnpm", "add", "--lockfile-only", "--ignore-pnpmfile", wanted]);
    else if (copy.read("yarn.lock")) await host(run, copy.dir, ["yarn", "add", wanted]);
    else {
      if (!copy.read("package.json")) copy.write("package.json", "{}\n");
      await host(run, copy.dir, ["npm", "pkg", "set", `dependencies[${name}]=^${version}`]);
    }
  },
};

/** Wheels only: building a source package would run its code outside the sandbox. */
export function pipInstall(run: Run, target: string, specs: string[], venv: string = ""): Promise<void> {
  const flags = ["--only-binary=:all:", "--upgrade", "--target", target];
  return host(run, dirname(target), [
    "python3",
    "-m",
    "pip",
    ...(existsSync(venv) ? ["--python", venv] : []),
    "install",
    ...flags,
    ...specs,
  ]);
}

const pip: Installer = {
  spec: /^[a-z\d][\w.-]*(?<!\.whl|\.gz|\.zip)(\[[\w,-]+\])?([<>=~]=\d[\w.]*)?$/i,
  manifests: ["pyproject.toml", "requirements.txt"],
  async install(run, copy, spec) {
    const name = /^[\w.-]+/.exec(spec)?.[0] ?? spec;
    const python = (code: string): string[] => ["python3", "-I", "-c", code, name];
    if (
      await isPresent(run, copy, python("import sys; sys.exit(sys.argv[1] not in sys.stdlib_module_names)"))
    )
      return;
    if (
      !(await isPresent(run, copy, python("import sys, importlib.metadata as m; m.version(sys.argv[1])")))
    ) {
      await pipInstall(
        run,
        join(run.packages, "python-packages"),
        [spec],
        join(run.spec.dir, ".venv/bin/python3"),
      );
    }
    if (
      new RegExp(`(^|["'])${name}\\b`, "im").test(
        `${copy.text("pyproject.toml")}\n${copy.text("requirements.txt")}`,
      )
    )
      return;
    const list = /^\[project\]\r?\n(?:(?!^\[)[^])*?^dependencies *= *\[/m;
    if (list.test(copy.text("pyproject.toml")))
      edit(copy, "pyproject.toml", (text) => text.replace(list, `$&\n    "${spec}",`));
    else edit(copy, "requirements.txt", (text) => `${text.replace(/[^\n]$/, "$&\n")}${spec}\n`);
  },
};

const go: Installer = {
  spec: /^[a-z\d][\w.-]*\.[a-z]+(\/\w[\w.-]*)+(@v[\w.-]+)?$/i,
  manifests: ["go.mod", "go.sum"],
  async install(run, copy, spec) {
    if (!copy.read("go.mod")) await host(run, copy.dir, ["go", "mod", "init", "app"]);
    await host(run, copy.dir, ["go", "get", spec]);
  },
};

const cargo: Installer = {
  spec: /^[a-z][\w-]*(@\d[\w.]*)?$/i,
  manifests: ["Cargo.toml", "Cargo.lock"],
  async install(run, copy, spec) {
    if (!copy.read("Cargo.toml")) await host(run, copy.dir, ["cargo", "init", "--vcs=none", "--name=app"]);
    await host(run, copy.dir, ["cargo", "add", spec]);
    await host(run, copy.dir, ["cargo", "fetch"]);
  },
};

const maven: Installer = {
  spec: /^\w[\w.-]*:\w[\w.-]*:\d[\w.-]*$/,
  manifests: ["pom.xml"],
  async install(run, copy, spec) {
    await host(run, run.packages, ["mvn", "-B", "-q", "dependency:get", `-Dartifact=${spec}`]);
    const [group, artifact, version] = spec.split(":");
    if (!copy.read("pom.xml") || copy.text("pom.xml").includes(`<artifactId>${artifact}<`)) return;
    const entry = `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;
    // The project's own list, and not one inside these sections.
    const place = /<(dependencyManagement|build|profiles)>[^]*?<\/\1>|<dependencies>|<\/project>/g;
    edit(copy, "pom.xml", (text) => {
      const match = [...text.matchAll(place)].find(([, section]) => !section);
      const isList = match?.[0] === "<dependencies>";
      const at = (match?.index ?? 0) + (isList ? match[0].length : 0);
      return (
        text.slice(0, at) +
        (isList ? `\n    ${entry}` : `  <dependencies>\n    ${entry}\n  </dependencies>\n`) +
        text.slice(at)
      );
    });
    await host(run, copy.dir, ["mvn", "-B", "-q", "dependency:resolve"]);
  },
};

const INSTALLERS: Record<string, Installer> = { npm, pip, go, cargo, maven };

/** Installs `npm:express`, `pip:pandas` and the like. Gives the tree with them recorded, and what went wrong. */
export async function installDependencies(
  run: Run,
  base: string,
  declared: string[],
): Promise<{ tree: string; problems: string[] }> {
  const problems: string[] = [];
  if (!declared.length) return { tree: base, problems };
  using copy = await run.copy("install", base);
  mkdirSync(run.packages, { recursive: true });
  const paths = new Set<string>();
  for (const dependency of declared) {
    const [, prefix, spec = ""] = /^(?:(npm|pip|go|cargo|maven): *)?(.*)$/s.exec(dependency.trim()) ?? [];
    const installer = prefix
      ? INSTALLERS[prefix]
      : Object.values(INSTALLERS).find(({ manifests }) => copy.read(manifests[0] ?? ""));
    try {
      if (!installer?.spec.test(spec))
        throw new Error("it is not of the form npm:name, pip:name, go:path, cargo:name or maven:g:a:v");
      await installer.install(run, copy, spec);
      for (const path of installer.manifests) paths.add(path);
    } catch (error) {
      run.signal?.throwIfAborted();
      problems.push(`${dependency} could not be installed: ${(error as Error).message}`);
    }
  }
  run.packagesChanged();
  return { tree: await copy.snapshot([...paths]), problems };
}
