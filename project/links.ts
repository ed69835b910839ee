import { basename, dirname, extname } from "node:path";
import { grammarOf, isSourcePath } from "./files.ts";
import { type Links, MAX_CHARS, withTree } from "./syntax.ts";
import type { ProjectView } from "./view.ts";

/** The imports between the files of one tree. */
class Modules {
  private readonly known = new Map<string, Promise<Links>>();
  private readonly project: ProjectView;

  constructor(project: ProjectView) {
    this.project = project;
  }

  links(path: string): Promise<Links> {
    return this.known.getOrInsertComputed(path, async () => {
      const [grammar, text] = [grammarOf(path), this.project.text(path)];
      if (!grammar?.linker || text.length > MAX_CHARS) return { passesOn: [], takes: [] };
      return withTree(grammar.name, text, (root) => {
        const links = grammar.linker!.read(root);
        return root.hasError ? { ...links, gives: undefined } : links;
      });
    });
  }

  private find(module: string, from: string): string[] {
    return grammarOf(from)!.linker!.find(module, from, this.project);
  }

  /** The names that these files give, with those that they pass on. "*" stands for any that cannot be read off. */
  async namesOf(paths: string[]): Promise<Set<string>> {
    const [files, names] = [new Set(paths), new Set<string>()];
    for (const file of files) {
      const { gives = ["*"], passesOn } = await this.links(file);
      for (const name of gives) names.add(name);
      for (const found of passesOn.map((module) => this.find(module, file))) {
        if (!found.length) names.add("*");
        for (const path of found) files.add(path);
      }
    }
    return names;
  }

  /** Whether the tree has what `from` takes. Nothing if the parser cannot tell. */
  async has({ module, name, or }: Links["takes"][number], from: string): Promise<boolean | undefined> {
    const files = module ? this.find(module, from) : [from];
    if (or && this.find(or, from).length) return true;
    if (!name || !files.length) return files.length > 0;
    const names = await this.namesOf(files);
    return names.has(name) || (names.has("*") ? undefined : false);
  }
}

/** The source files that import a module or a name which `before` had and `after` lacks, each with what it misses. */
export async function brokenImports(
  changed: string[],
  before: ProjectView,
  after: ProjectView,
): Promise<Map<string, string[]>> {
  const [old, now] = [new Modules(before), new Modules(after)];
  const lost: string[] = [];
  for (const path of changed.filter((each) => before.has(each))) {
    const stem = basename(path, extname(path));
    if (!after.has(path)) lost.push(/^(index|__init__)$/.test(stem) ? basename(dirname(path)) : stem, stem);
    else if (grammarOf(path)?.linker) {
      const gone = (await old.namesOf([path])).difference(await now.namesOf([path]));
      lost.push(...gone.values().map((name) => (name === "default" ? "import" : name)));
    }
  }
  const broken = new Map<string, string[]>();
  for (const path of lost.length
    ? after.files.filter((each) => isSourcePath(each) && grammarOf(each)?.linker)
    : []) {
    const text = after.text(path);
    if (!lost.some((word) => text.includes(word))) continue;
    const missed = new Set<string>();
    for (const taken of (await now.links(path)).takes)
      if ((await now.has(taken, path)) === false && (await old.has(taken, path)))
        missed.add([taken.name, taken.module].filter(Boolean).join(" from "));
    if (missed.size) broken.set(path, [...missed]);
  }
  return broken;
}
