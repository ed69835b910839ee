import { once } from "node:events";
import { chmodSync, existsSync, globSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { installer } from "../../project/languages/rust/installer.ts";
import { crate, exported } from "../support/compiled.ts";
import { file, HAPPY, has, plan, scratch, world, writeFiles } from "../support/world.ts";

test("fetching crates starts none of a project's programs, and sends the user's token nowhere", async ({
  skip,
}) => {
  if (!has("cargo --version")) skip("no cargo on this machine");
  const tokens: unknown[] = [];
  const registry = createServer((request, response) => {
    tokens.push(request.headers.authorization);
    response.writeHead(401).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void registry.close());
  await once(registry, "listening");
  const index = `index = "sparse+http://127.0.0.1:${(registry.address() as any).port}/"`;

  // The package cache is the one place that a fetch can write to.
  const home = writeFiles(scratch(), { "credentials.toml": '[registries.corp]\ntoken = "users-token"\n' });
  const mark = join(home, "registry/mark");
  exported({ CARGO_HOME: home });
  const script = `#!/bin/sh\ntouch ${mark}\nexec "$@"\n`;
  const programs = ["wrap.sh", "tools/bin/cargo", "tools/bin/rustc"];
  const w = await world(
    { ...HAPPY, planner: [plan({ dependencies: ["cargo:itoa"] })], coder: () => file("notes.txt", "x\n") },
    {
      "Cargo.toml": crate("app"),
      "src/lib.rs": "",
      "settings/config.toml": '[build]\nrustc-wrapper = "./wrap.sh"\n',
      "corp/Cargo.toml": crate("corp", '[dependencies]\nx = { version = "1", registry = "corp" }\n'),
      "corp/src/lib.rs": "#[test]\nfn works() {}\n",
      "corp/.cargo/config.toml": `[registries.corp]\n${index}\ncredential-provider = "cargo:token"\n`,
      "own/Cargo.toml": crate("own", '[dependencies]\nx = { version = "1", registry = "own" }\n'),
      "own/src/lib.rs": "#[test]\nfn works() {}\n",
      "own/.cargo/config": `[registries.own]\n${index}\ncredential-provider = "../wrap.sh"\n`,
      ...Object.fromEntries(programs.map((path) => [path, script])),
    },
  );
  symlinkSync("settings", join(w.dir, ".cargo"));
  writeFiles(w.dir, { "corp/rust-toolchain.toml": `[toolchain]\npath = "${w.dir}/tools"\n` });
  for (const path of programs) chmodSync(join(w.dir, path), 0o755);
  await w.run({ requirement: "mend Cargo.toml", maxIterations: 1 });
  expect(existsSync(mark)).toBe(false);
  expect(globSync("registry/cache/*/itoa-*.crate", { cwd: home })).toHaveLength(1);
  // The project's own registry was asked, and got nothing.
  expect([...new Set(tokens)]).toEqual([undefined]);
});

test.for([
  ['[dependencies]\na = { git = "https://example.com/a" }', true],
  ['[target."cfg(unix)".dev-dependencies.a]\npath = "../../a"', true],
  ['[patch.crates-io]\na = { path = "/opt/a" }', true],
  ['[workspace.dependencies]\na = { version = "1", registry-index = "https://example.com" }', true],
  ['[dependencies]\na = "1"\nb = { path = "../b" }', false],
] as const)("a model's %j is refused: %s", ([text, isRefused]) => {
  expect(Boolean(installer.refusal("app/Cargo.toml", "", text))).toBe(isRefused);
  expect(installer.refusal("app/Cargo.toml", text, `${text}\n# edited`)).toBeUndefined();
});
