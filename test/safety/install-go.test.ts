import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installer } from "../../project/languages/go/installer.ts";
import { toolchain } from "../../project/languages/go/toolchain.ts";
import { exported } from "../support/compiled.ts";
import { file, HAPPY, has, plan, scratch, world, writeFiles } from "../support/world.ts";

test("no line of go.mod or go.work chooses the program that fetches", async ({ skip }) => {
  if (!has("go version")) skip("no go on this machine");
  // The package cache is the one place that a fetch can write to.
  const cache = scratch();
  const bin = writeFiles(scratch(), { "go1.99.0": `#!/bin/sh\ntouch ${cache}/mark\n` });
  chmodSync(join(bin, "go1.99.0"), 0o755);
  exported({ GOMODCACHE: cache, GOTOOLCHAIN: "auto", PATH: `${bin}:${process.env.PATH}` });
  const lines = "go 1.27\n\ntoolchain go1.99.0\n";
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ dependencies: ["go:github.com/kr/text@v0.2.0"] })],
      coder: () => file("notes.txt", "x\n"),
    },
    {
      "go.work": `${lines}\nuse ./app\n`,
      "app/go.mod": `module app\n\n${lines}`,
      "app/a.go": "package app\n",
    },
  );
  await w.run({ maxIterations: 1 });
  expect(["mark", "github.com/kr/text@v0.2.0"].map((path) => existsSync(join(cache, path)))).toEqual([
    false,
    true,
  ]);
});

test("`go env -w` settings apply, the proxy's only to fetching, and no name leads past the proxy", () => {
  const proxy = "https://me:secret@proxy.example";
  const folder = writeFiles(scratch(), { env: `GOPROXY=${proxy},direct\nGOMODCACHE=/mods\nCGO_ENABLED=0\n` });
  exported({ GOENV: join(folder, "env"), GOPROXY: "", GOMODCACHE: "", CGO_ENABLED: "" });
  const checks = JSON.stringify([toolchain.env!({ cache: "/cache", isOffline: false }), toolchain.files!()]);
  expect(checks).toMatch(/"GOMODCACHE":"\/mods".*CGO_ENABLED=0/);
  expect(checks).not.toContain("secret");
  expect([toolchain.caches!(), installer.registry.env?.GOPROXY]).toEqual([["/mods"], proxy]);
});

test.for([
  ["replace a.io/b => /opt/b", true],
  ['replace (\n\ta.io/b v1.0.0 => "../../b" // why\n)', true],
  ["replace a.io/b => ../b\nreplace a.io/c => a.io/d v1.0.0", false],
] as const)("a model's %j is refused: %s", ([text, isRefused]) => {
  expect(Boolean(installer.refusal("app/go.mod", "", text))).toBe(isRefused);
  expect(installer.refusal("app/go.mod", text, `${text}\n// edited`)).toBeUndefined();
});
