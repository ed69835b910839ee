import { z } from "zod";

const names = z.record(z.string(), z.string()).catch({});
const patterns = z.array(z.string());
const Manifest = z.looseObject({
  name: z.string().catch(""),
  packageManager: z.string().catch(""),
  workspaces: z
    .union([patterns, z.object({ packages: patterns }).transform(({ packages }) => packages)])
    .catch([]),
  scripts: names,
  dependencies: names,
  devDependencies: names,
  optionalDependencies: names,
  peerDependencies: names,
});
export type Manifest = z.output<typeof Manifest>;

export function parseManifest(text: string): Manifest {
  return Manifest.parse(JSON.parse(text.trim() || "{}"));
}

/** The packages that every install brings. */
export function dependenciesOf({ dependencies, devDependencies }: Manifest): Record<string, string> {
  return { ...dependencies, ...devDependencies };
}

export function declares(manifest: Manifest, name: string): boolean {
  return (
    name in { ...dependenciesOf(manifest), ...manifest.optionalDependencies, ...manifest.peerDependencies }
  );
}

/** The part of a package.json that decides what is installed. */
export function installedPartOf(text: string): Record<string, unknown> {
  const isAboutPackages = ([key]: [string, unknown]): boolean =>
    /dependencies|^(overrides|resolutions|pnpm|workspaces)$/i.test(key);
  return Object.fromEntries(Object.entries(parseManifest(text)).filter(isAboutPackages));
}

/** Every string in a parsed file, with the keys that lead to it. */
export function stringsIn(value: unknown, keys: string[] = []): { keys: string[]; text: string }[] {
  if (typeof value === "string") return [{ keys, text: value }];
  return Object.entries(value ?? {}).flatMap(([key, inner]) => stringsIn(inner, [...keys, key]));
}

/** The package that `@scope/name/file` or `name/file` is in. */
export function packageNameOf(module: string): string {
  return module.split("/", module.startsWith("@") ? 2 : 1).join("/");
}

export const LOCKS = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];
