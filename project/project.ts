import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { Outcome } from "../services/sandbox/sandbox.ts";
import type { RunRecord } from "../services/store/record.ts";
import { readUserText } from "../services/text-file.ts";
import type { Copy } from "../services/workspace/copy.ts";
import type { Component } from "../state/project.ts";
import { Caches } from "./caches.ts";
import { type CommandParts, Commands, type Execution, type TreePackages } from "./commands.ts";
import { findComponents } from "./components.ts";
import { CONFIG_FILE } from "./config.ts";
import { Packages } from "./packages.ts";
import { type ProjectView, viewOf } from "./view.ts";

export interface ProjectParts extends CommandParts {
  record: RunRecord;
  /** The user's folder as the run first found it. */
  base(): Promise<string>;
}

/** The project of one run: its trees as languages see them, its packages, and the commands that run on it. */
export class Project {
  readonly parts: ProjectParts;
  readonly packages: Packages = new Packages(this);
  readonly caches: Caches;
  /** Resolves when a build or a download begins, unless the user's secrets have yet to be learnt from the result. */
  readonly slowWork: PromiseWithResolvers<void> = Promise.withResolvers<void>();
  private namesEnvFiles = false;
  private opened?: Promise<Commands>;
  private found?: Promise<Component[]>;
  private readonly answers = new Map<string, Promise<string | undefined>>();

  constructor(parts: ProjectParts) {
    this.parts = parts;
    this.caches = new Caches(this);
  }

  base(): Promise<string> {
    return this.parts.base();
  }

  /** Throws if this machine has no sandbox. */
  commands(): Promise<Commands> {
    return (this.opened ??= Commands.open(this.parts));
  }

  beginSlowWork(): void {
    if (!this.namesEnvFiles) this.slowWork.resolve();
  }

  /** Runs a line with the packages of `tree`. */
  async execute(execution: Execution, tree: string): Promise<Outcome> {
    await this.caches.forCommand(execution.copy);
    return (await this.commands()).execute({ ...execution, packages: await this.packages.of(tree) });
  }

  /** `tree`, which `copy` holds. */
  async viewIn(
    copy: Copy,
    tree: string,
    packagesOf: () => Promise<TreePackages> = () => this.packages.of(tree),
  ): Promise<ProjectView> {
    const ask = async (line: string, dir: string, builds = false): Promise<string | undefined> => {
      if (builds) this.beginSlowWork();
      const packages = await packagesOf();
      return this.answers.getOrInsertComputed(
        JSON.stringify([tree, line, dir, packages.mounts]),
        async () => {
          // A question may leave files behind, so it is not asked in the copy that is being read.
          using scratch = await this.parts.copies.lease("asking", tree);
          const keepBuild = await this.caches.forQuestion(scratch, builds);
          const { exitCode, output, stoppedFor } = await (
            await this.commands()
          ).execute({ copy: scratch, line, dir, packages, timeoutMs: 120_000 });
          if (!(await scratch.modified()).length && !stoppedFor) await keepBuild();
          return exitCode === 0 ? output : undefined;
        },
      );
    };
    return viewOf({ files: await this.parts.snapshots.files(tree), text: (path) => copy.text(path), ask });
  }

  async view(tree: string): Promise<ProjectView & Disposable> {
    const copy = await this.parts.copies.lease("reading", tree);
    return Object.assign(await this.viewIn(copy, tree), { [Symbol.dispose]: copy[Symbol.dispose] });
  }

  async componentsOf(tree: string): Promise<Component[]> {
    using view = await this.view(tree);
    const { dir } = this.parts.spec;
    const isIgnored = (path: string): boolean =>
      !view.has(path) && Boolean(lstatSync(join(dir, path), { throwIfNoEntry: false })?.isFile());
    const config = isIgnored(CONFIG_FILE) ? readUserText(join(dir, CONFIG_FILE)) : view.text(CONFIG_FILE);
    this.namesEnvFiles ||= config.includes("env_files");
    // Tests look for this file by convention, and it is seldom committed.
    return (await findComponents(view, config)).map((component) => {
      const path = join(component.dir, ".env.test");
      if (component.envFiles || !isIgnored(path)) return component;
      return {
        ...component,
        envFiles: [path],
        checks: component.checks.map((check) => ({ ...check, envFiles: [path] })),
      };
    });
  }

  /** The components of the user's folder. No change can alter them. */
  components(): Promise<Component[]> {
    return (this.found ??= this.base().then((base) => this.componentsOf(base)));
  }
}
