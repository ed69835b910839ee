import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isInside } from "../workspace/paths.ts";
import { entriesOf, type HostView } from "./host-view.ts";

/** What a folder holds if all of it is one installation: conda, Go, a JDK, Maven, a version manager. */
const OWN_FOLDER = ["conda-meta", "pkg/tool", "lib/modules", "boot", "shims", "tools/image"];
/** What `make install` and its kin put beside `bin`. */
const PARTS = /^(s?bin|lib(32|64|exec)?|include|share|ssl|Cellar|opt|pyvenv\.cfg|.+-linux-.+)$/;
/** All that programs may see of a `lib` that also holds a person's own files. */
const LIBRARIES = /^(python\d.*|node_modules|gcc|.+\.so(\.\d+)*)$/;
const FINDS_ITSELF = /\$\{?0|BASH_SOURCE|__dirname|__file__|import\.meta|["']\.\.\//;
const PATH_IN_SCRIPT = /\/[\w.+@/-]+/g;

export function isProgram(path: string): boolean {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return Boolean(stats?.isFile() && stats.mode & 0o111);
  } catch {
    return false;
  }
}

/** How a script begins, or nothing for a compiled program. */
function scriptHead(file: string): string | undefined {
  const head = Buffer.allocUnsafe(4096);
  try {
    const descriptor = openSync(file, "r");
    const length = readSync(descriptor, head);
    closeSync(descriptor);
    return head.subarray(0, length).includes("#!") && head[0] === 0x23
      ? head.toString("utf8", 0, length)
      : undefined;
  } catch {
    return undefined;
  }
}

/** Shows programs wherever they are installed: each with its links, the programs that it starts, and its own files. */
export class Programs {
  private readonly view: HostView;
  private readonly seen = new Set<string>();

  constructor(view: HostView) {
    this.view = view;
  }

  private isNew(path: string): boolean {
    return !this.seen.has(path) && Boolean(this.seen.add(path));
  }

  /** A folder on the PATH. What else a person keeps there stays hidden. */
  showFolder(folder: string): void {
    const entries = entriesOf(folder);
    const programs = entries.filter(isProgram);
    if (programs.length === entries.length) this.view.show(folder);
    for (const program of programs) this.show(program);
  }

  showProgram(path: string): void {
    if (isProgram(path)) this.show(path);
  }

  private show(program: string): void {
    const file = this.view.follow(program);
    if (!file || !this.isNew(file)) return;
    this.view.show(file);
    const [folder, script] = [dirname(file), scriptHead(file)];
    const packages = /^.*?\/node_modules(?=\/)/.exec(file)?.[0];
    if (packages) this.view.show(packages);
    else if (/^(s?bin|libexec|shims)$/.test(basename(folder)))
      this.showInstallation(dirname(folder), !script || FINDS_ITSELF.test(script));

    // A version manager's shims are all alike.
    if (!script || !this.isNew(folder + script)) return;
    // A wrapper names what it starts outright, or after a variable that stands for HOME or for its own place.
    for (const named of new Set(script.match(PATH_IN_SCRIPT))) {
      for (const start of ["", this.view.home, folder, dirname(folder)]) this.showProgram(start + named);
    }
  }

  showInstallation(prefix: string, needsParts: boolean = true): void {
    if (!this.isNew(`${prefix}/${needsParts}`)) return;
    const { view } = this;
    const holds = (name: string): boolean => existsSync(join(prefix, name));
    if (isInside(prefix, view.home) || prefix === join(view.home, ".local")) {
      for (const library of entriesOf(join(prefix, "lib"), LIBRARIES)) view.show(library);
    } else if (OWN_FOLDER.some(holds)) {
      view.show(prefix);
      // A version manager's versions may be links to anywhere.
      for (const version of entriesOf(join(prefix, "versions"))) {
        const real = view.follow(version);
        if (real && !view.shows(real)) this.showInstallation(real);
      }
    } else if (needsParts || holds("pyvenv.cfg")) {
      for (const part of entriesOf(prefix, holds("package.json") ? /^(bin|lib|dist|package\.json)$/ : PARTS))
        view.show(part);
    }
  }
}
