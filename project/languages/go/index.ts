import { homedir } from "node:os";
import { basename, delimiter, join } from "node:path";
import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith } from "../../view.ts";
import { goTest } from "./go-test.ts";
import { grammar } from "./grammar.ts";
import { installer } from "./installer.ts";

export const go: Language = {
  name: "go",
  role(path) {
    if (path.endsWith(".go")) return goTest.takes(path) ? "test" : "source";
    return basename(path) === "go.mod" ? "manifest" : basename(path) === "go.sum" ? "lock" : undefined;
  },
  grammar: (path) => (path.endsWith(".go") ? grammar : undefined),
  testSettings: (path, _, { hooks }) =>
    path.endsWith(".go") ? { fixed: { "a TestMain": hooks.join("\n") } } : undefined,
  components: async (project) =>
    foldersWith(project, "go.mod").map((dir) => ({
      dir,
      language: "go",
      checks: [checkIn(dir, "go", "go test")],
    })),
  infer: async (path) => (goTest.takes(path) ? checkIn(".", "go", "go test") : undefined),
  guide: async () => goTest.guide,
  runners: [goTest],
  toolchain: {
    identify: "GOTOOLCHAIN=local go env GOROOT GOVERSION && cc -print-libgcc-file-name",
    variables: /^(GO(ROOT|PATH|MODCACHE|FLAGS)|CGO_\w+)$/,
    caches: () => [
      process.env.GOMODCACHE ??
        join(process.env.GOPATH?.split(delimiter)[0] ?? join(homedir(), "go"), "pkg/mod"),
    ],
    env: ({ isOffline }) => ({ GOTOOLCHAIN: "local", ...(isOffline && { GOPROXY: "off" }) }),
  },
  installer,
};
