import type { ProjectView } from "./view.ts";

/** What a tree's commands need so as to see its packages, beyond the user's own folders and caches. */
export interface Installed {
  /** Folders of the job's copy, such as `node_modules`, that take the place of the user's. */
  folders?: string[];
  /** Folders to put first in variables such as PATH. */
  paths?: Record<string, string[]>;
  env?: Record<string, string>;
  /** Ports of the host's loopback that they may reach. */
  ports?: number[];
  /** New files that belong with the change, such as a first `go.sum`. */
  created?: string[];
}

/** A throw-away copy of a tree, in which to install. Paths start at the project's top. A line that fails throws. */
export interface InstallJob {
  /** Its `ask` runs offline, with the user's own installed folders. */
  project: ProjectView;
  /** The manifests and lock files that differ from those in the user's folder. */
  changed: string[];
  /** The ignored folders, such as `node_modules`, that the user's folder has. */
  present: string[];
  /** An empty folder of the job's own. It has the same path for every command, the tree's checks included. */
  folder: string;
  /** A file of the copy as it is now. */
  read(path: string): string;
  write(path: string, text: string): void;
  remove(path: string): void;
  /** A settings file in the user's folder. Snapshots may lack it, since it can hold a token. */
  usersFile(path: string): string;
  /** Runs with the network and the user's registry settings, so it must start no program that the project chooses. */
  fetch(line: string, dir?: string): Promise<string>;
  /** Runs with neither, so it may start any. It has the copy's own folders, not the user's. */
  build(line: string, dir?: string, given?: Pick<Installed, "ports" | "paths" | "env">): Promise<string>;
  /** For something that must last as long as the run. */
  keep(resource: Disposable | AsyncDisposable): void;
}

/** A language's package managers. */
export interface Installer {
  /** What a plan writes before a name, as in `npm:express`. */
  prefix: string;
  /** A registry name and perhaps a version. A URL, a path or a flag never matches. */
  spec: RegExp;
  /** The user's registry and mirror settings, which only `fetch` gets. */
  registry: { files(): string[]; variables: RegExp; env?: Record<string, string> };
  /** The project's files that configure a package manager. A job has them as the user's folder does, never a model's. */
  settings?: RegExp;
  /** Takes out of the copy whatever would make `fetch` start a program, or read a variable, of the project's choice. */
  confine?(job: InstallJob): void;
  /** Records a package in the manifest in `dir`, and makes that if there is none. Gives the files that it made. */
  add(job: InstallJob, spec: string, dir: string): Promise<string[]>;
  /** Brings lock files into line with the manifests, and gets what is missing. It is quick if nothing is. */
  sync(job: InstallJob): Promise<Installed>;
  /** Whether new imports, and not only manifests, can call for `sync`. */
  followsImports?: boolean;
  /** Why a model's edit of a manifest may not be installed: it names a source other than the registry. */
  refusal(path: string, before: string, after: string): string | undefined;
  /** Those of a file's new imports that load an installed package which no manifest declares. */
  undeclared?(modules: string[], path: string, project: ProjectView): Promise<string[]>;
}
