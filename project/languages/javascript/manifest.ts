import { z } from "zod";

const names = z.record(z.string(), z.string()).catch({});
const Manifest = z.looseObject({
  scripts: names,
  dependencies: names,
  devDependencies: names,
  optionalDependencies: names,
});
export type Manifest = z.output<typeof Manifest>;

export function parseManifest(text: string): Manifest {
  return Manifest.parse(JSON.parse(text.trim() || "{}"));
}

export function dependenciesOf({
  dependencies,
  devDependencies,
  optionalDependencies,
}: Manifest): Record<string, string> {
  return { ...dependencies, ...devDependencies, ...optionalDependencies };
}
