import type { Moves } from "../services/workspace/relocate.ts";
import type { Check, Component } from "../state/project.ts";
import type { Installed, Installer } from "./installer.ts";
import type { Runner } from "./runner.ts";
import type { Expansion } from "./steps.ts";
import type { Grammar, Import, Syntax } from "./syntax.ts";
import type { ProjectView } from "./view.ts";

export type FileRole = "source" | "test" | "manifest" | "lock";

/** The parts of a file that bear on how tests and linters run. Values are compared whole. */
export interface TestSettings {
  /** Any difference needs a waiver, also in a new file. */
  fixed?: Record<string, unknown>;
  /** Entries may be added. Those that were there must stay as they are. */
  kept?: Record<string, unknown>;
}

/** What its programs leave behind that is worth having for the next command. They must notice when it is out of date. */
export interface Keeps {
  /** Folders in the cache. */
  cache?: string[];
  /** Whether those name their own place, and so are of no use in another. */
  staysPut?: boolean;
  /** Folders anywhere in the project. */
  tree?: string[];
  /** Those of them that these changes have put out of date, unnoticed. */
  outdated?(changed: string[], project: ProjectView): string[];
  /** Whether they notice by the times of files. */
  goesByTime?: boolean;
  /** The files that need a new time as well, since they may read a changed one unnoticed. */
  readers?(changed: string[], files: string[]): string[];
  /** What to begin with: the parts of folders in the user's `dir`, each for a folder in the cache. */
  borrows?(dir: string, files: string[]): { from: string; to: string; takes: (path: string) => boolean }[];
}

/** What a language's programs need from the host. */
export interface Toolchain {
  /** A shell line that prints which programs run, with their paths. It must print the same inside the sandbox. */
  identify: string;
  /** The user's variables that choose or steer those programs. None may hold a secret. */
  variables?: RegExp;
  /** Host folders that they read. */
  folders?(): string[];
  /** Package caches. Installing may add to them; what a check writes there vanishes. */
  caches?(): string[];
  keeps?: Keeps;
  /** Variables that keep them from writing in the user's folders, where no sandbox does. */
  unconfined?: Record<string, string>;
  /** `cache` is a folder that outlasts one command. */
  env?(command: { cache: string; isOffline: boolean }): Record<string, string>;
  /** The user's settings files that offline commands need, by path, without their credentials. */
  files?(): Record<string, string>;
  /** For a folder that installing left in the project: where its programs lie, and the host's that they start. */
  inside?(folder: string): { bin: string; programs?: string[] } | undefined;
  /** What leads an environment outside the project to a copy that stands on its own. `folder` is for its files. */
  relocate?(folder: string, moves: Moves): Pick<Installed, "env" | "paths">;
}

/** The only code that knows an extension, a manifest or a syntax. To add one, make a folder and list it in languages/. */
export interface Language {
  name: string;
  /** Nothing for a file of another language. */
  role(path: string): FileRole | undefined;
  grammar(path: string): Grammar | undefined;
  /** The project's files that an import in `from` loads. Without this, a file may load any other of its component. */
  resolve?(imported: Import, from: string, project: ProjectView): string[];
  /** Asked about every changed file. It may throw if the file does not parse. */
  testSettings(path: string, text: string, syntax: Syntax): TestSettings | undefined;
  /** The folders that have checks of their own in this language, or could have. */
  components(project: ProjectView): Promise<Component[]>;
  /** What a command in `dir` stands for, as `npm test` stands for a script. */
  expand?(words: string[], dir: string, project: ProjectView): Expansion[] | undefined;
  /** The check for a new test file in a component that has none for it. `path` and `component` start at its folder. */
  infer(path: string, component: ProjectView): Promise<Check | undefined>;
  /** How to write the first tests of a project that has none. */
  guide(project: ProjectView): Promise<string>;
  runners: Runner[];
  toolchain: Toolchain;
  installer?: Installer;
}
