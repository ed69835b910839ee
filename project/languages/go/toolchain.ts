import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { SETTINGS_FOLDER, usersCacheFolder, usersSettingsFolder } from "../../../services/platform.ts";
import { realPath } from "../../../services/workspace/places.ts";
import type { Toolchain } from "../../language.ts";

/** The settings that bear on a build. Those about proxies can hold a password. */
const BUILD_SETTINGS = /^(GO(ROOT|PATH|FLAGS|EXPERIMENT|DEBUG|AMD64|ARM64)|CGO_\w+|CC|CXX)$/;
const CACHE_PROGRAM = fileURLToPath(new URL("./go-cache.mjs", import.meta.url));

/** Where `go env -w` writes. */
export function settingsFile(): string {
  return process.env.GOENV || join(usersSettingsFolder(), "go/env");
}

/** The user's settings as `go env` would give them, bar defaults. */
export function settings(): Record<string, string> {
  const text = existsSync(settingsFile()) ? readFileSync(settingsFile(), "utf8") : "";
  const written = Array.from(text.matchAll(/^(\w+)=(.*)$/gm), ([, name, value]) => [name, value]);
  return Object.fromEntries([...written, ...Object.entries(process.env)].filter(([, value]) => value));
}

function moduleCache(): string {
  const { GOMODCACHE, GOPATH = join(homedir(), "go") } = settings();
  return GOMODCACHE ?? join(GOPATH.split(delimiter)[0]!, "pkg/mod");
}

function buildCache(): string {
  return settings().GOCACHE ?? join(usersCacheFolder(), "go-build");
}

export const toolchain: Toolchain = {
  identify:
    "GOTOOLCHAIN=local go env GOROOT GOVERSION && $(GOTOOLCHAIN=local go env CC) -print-libgcc-file-name",
  variables: BUILD_SETTINGS,
  files: () => ({
    [join(realPath(homedir()), SETTINGS_FOLDER, "go/env")]: Object.entries(settings())
      .flatMap(([name, value]) => (BUILD_SETTINGS.test(name) ? `${name}=${value}\n` : []))
      .join(""),
  }),
  folders: () => [buildCache(), CACHE_PROGRAM],
  caches: () => [moduleCache()],
  keeps: { cache: ["go-build"] },
  env: ({ cache, isOffline }) => ({
    GOMODCACHE: moduleCache(),
    GOCACHE: join(cache, "go-build"),
    GOCACHEPROG: [process.execPath, CACHE_PROGRAM, join(cache, "go-build"), buildCache()]
      .map((word) => `"${word}"`)
      .join(" "),
    // Otherwise a line in go.mod chooses the program that runs.
    GOTOOLCHAIN: "local",
    ...(isOffline && { GOPROXY: "off" }),
  }),
};
