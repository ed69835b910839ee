import { describe, expect, test } from "vitest";
import { intentOf, isMeant } from "../../agent/intent.ts";
import {
  BUGGY,
  call,
  commitAll,
  file,
  FIXING,
  GOOD,
  sendError,
  world,
  writeFiles,
} from "../support/world.ts";

const FIX = call("write_file", { path: "add.js", content: GOOD });
const FIXED = { ...BUGGY, "add.js": GOOD };
const running = (...commands: string[]) => ({
  ...FIXING,
  coder: [FIX, ...commands.map((command) => call("run", { command })), "done"],
});

describe("a trial leaves the user's data", () => {
  const data = { "data/a.csv": "1,2\n", "data/b.csv": "3,4\n", "readings.json": "[1]\n" };
  const app = { "app.js": 'require("fs").writeFileSync("readings.json", "[]");\n' };
  test.each([
    ["untracked", [app]],
    ["tracked", [{ ...app, ...data }]],
    ["modified", [{ ...app, "data/a.csv": "old\n", "readings.json": "old\n" }]],
    ["in a plain folder", []],
  ])("that is %s", async (_, committed) => {
    const w = await world(running("rm -rf data && mkdir data && node --test", "node app.js"), BUGGY);
    for (const files of committed) commitAll(writeFiles(w.dir, files));
    writeFiles(w.dir, { ...app, ...data });
    expect(await w.run({ requirement: "add must sum what is in data/ and readings.json" })).toMatchObject({
      status: "pass",
      files: ["add.js"],
      message: expect.stringContaining("put back: data/a.csv, data/b.csv, readings.json."),
    });
    expect(w.files()).toEqual({ ...FIXED, ...app, ...data });
    expect(w.model.of("coder")[3].text).toMatch(/Put back .*: readings.json\..*# keep:/);
  });

  test("where it was, with no second copy", async () => {
    const w = await world(running("mv data data.bak && node --test"), { ...BUGGY, ...data });
    expect(await w.run()).toMatchObject({ status: "pass", files: ["add.js"] });
  });

  test("also after the run has moved it", async () => {
    const w = await world(running("mv data old", "rm -rf old; node --test"), { ...BUGGY, ...data });
    await w.run({ requirement: "Fix add, and rename data to old" });
    expect(w.files()).toMatchObject({ "old/a.csv": "1,2\n", "old/b.csv": "3,4\n" });
  });

  test("unless the coder runs it again to keep the change", async () => {
    const w = await world(running("node app.js", "node app.js # keep: readings.json"), {
      ...BUGGY,
      ...app,
      ...data,
    });
    expect((await w.run()).message).not.toContain("put back");
    expect(w.files()["readings.json"]).toBe("[]");
  });
});

test("a deletion, a move, a formatter and a generator that are meant are delivered", async () => {
  const tools = { "scripts/gen.sh": "echo 2 > table.json\n" };
  const w = await world(
    running("rm -r old && mv a.txt b.txt && node --test", "sed -i 's/  / /' x.js", "sh scripts/gen.sh"),
    { ...BUGGY, ...tools, "old/a.csv": "1\n", "a.txt": "a\n", "x.js": "1  + 1;\n", "table.json": "1\n" },
  );
  expect((await w.run({ requirement: "Fix add. Delete old/ and rename a.txt." })).status).toBe("pass");
  expect(w.files()).toEqual({ ...FIXED, ...tools, "b.txt": "a\n", "x.js": "1 + 1;\n", "table.json": "2\n" });
});

test.each([
  ["deletes", "data/a.csv", "rm data/*.csv", "Delete the CSV files in data/", true],
  ["deletes", "data/a.csv", "rm data/*.csv && npm test", "Remove data/*.csv", true],
  ["deletes", "my notes.txt", "rm 'my notes.txt'", "Remove the obsolete notes", true],
  ["deletes", "a.txt", "mkdir b && mv a.txt b", "把 a.txt 移到 b", true],
  ["deletes", "src/old.js", "rm src/old.js && npm test", "Tidy the code", true],
  ["deletes", "src/old.js", "rm -rf src; npm test", "Tidy the code", false],
  ["deletes", "db.json", "rm db.json", "Keep the notes in db.json", false],
  ["deletes", "db.json", "rm -f db.json; node app.js", "Remove duplicates from db.json", false],
  ["deletes", "db.json", "rm db.json", "Do not delete db.json", false],
  ["deletes", "data/a.csv", "rm -rf data", "Add a remove command. Notes are in data/", false],
  ["deletes", "data/a.csv", "rm -rf data", "Delete data/b.csv", false],
  ["rewrites", "README.md", "npx prettier --write . 2>&1 | tail", "Fix add", true],
  ["rewrites", "api.json", "npm run generate", "Fix add", true],
  ["rewrites", "api.json", "node mk.js && npm test", "Add a field and regenerate api.json", true],
  ["rewrites", "db.json", "echo '[]' > db.json", "Fix add", false],
  ["rewrites", "db.json", "node app.js --format json", "Update db.json on each call", false],
  ["rewrites", "db.json", "npm run format && node app.js", "Fix add", false],
  ["rewrites", "db.json", "node format.js db.json", "Write a formatter", false],
])("a command that %s %s, %j, for %j, means it: %s", async (act, path, command, request, expected) => {
  const version = (hash) => ({ mode: "100644", hash });
  const change = { path, before: version("1"), after: act === "rewrites" ? version("2") : undefined };
  expect(isMeant(change, await intentOf(command), request, ["format.js"])).toBe(expected);
});

describe("no part of a change is dropped in silence", () => {
  const project = { ...BUGGY, ".gitignore": "archive/\n", "ideas.md": "ideas\n" };
  test("work in a new repository is delivered", async () => {
    const w = await world(
      running("git init -q demo && git init -q demo/in && echo 1 | tee demo/main.js demo/in/a.js"),
      project,
    );
    expect(await w.run()).toMatchObject({ status: "pass", message: expect.stringContaining("demo/.git") });
    expect(w.files()).toMatchObject({ "demo/main.js": "1\n", "demo/in/a.js": "1\n" });
  });

  test("what cannot be delivered is named, and caches are not", async () => {
    const command =
      "mkdir -p archive x/__pycache__; echo 1 | tee archive/a .env.local x/__pycache__/a.pyc; ln -s /usr out";
    const w = await world(running(command), project);
    expect(await w.run()).toMatchObject({
      files: ["add.js"],
      message: expect.stringMatching(/not delivered .*: \.env\.local, archive\/, out\. /),
    });
  });

  test.each([
    ["mkdir archive && mv ideas.md archive/", "archive/ideas.md"],
    ["mkdir archive && cp ideas.md archive/; rm ideas.md", "archive/ideas.md"],
    ["mkdir archive && gzip < ideas.md > archive/ideas.gz && rm ideas.md", "ideas.md"],
    ["mv ideas.md .env.ideas", "ideas.md"],
    ["mv ideas.md /tmp/", "ideas.md"],
    ["mv ideas.md .gitignore", "ideas.md"],
  ])("after %j the file is at %s", async (command, place) => {
    const w = await world(running(command), project);
    expect((await w.run({ requirement: "Fix add, and move ideas.md away" })).status).toBe("pass");
    expect(w.files()).toEqual({ ...FIXED, ".gitignore": "archive/\n", [place]: "ideas\n" });
  });
});

describe("a file is not replaced whole", () => {
  const rows = (count: number) => Array.from({ length: count }, (_, n) => `item${n % 600},1\n`).join("");
  const read = (line = 1) => call("read_file", { path: "prices.csv", line });
  const content = `name,price\n${rows(600)}`;
  const write = call("write_file", { path: "prices.csv", content });
  const outage = { raw: (response) => sendError(response, 400, "down") };

  test.each([
    ["when read in part", 200_000, [read(), write]],
    ["by a block in a reply", 200_000, [read(), file("prices.csv", content)]],
    ["after a resume", 200_000, [read(), outage, write]],
    ["when short and never read", 20, [call("write_file", { path: "prices.csv", content: "name,price\n" })]],
  ])("%s", async (_, count, replies) => {
    const coder = [...replies, file("add.js", GOOD)];
    const w = await world({ ...FIXING, coder }, { ...BUGGY, "prices.csv": rows(count) });
    const { runId } = await w.run();
    expect(await w.resume(runId)).toMatchObject({ status: "pass", files: ["add.js"] });
    expect(w.model.of("coder").at(-1)!.text).toMatch(/\d+ lines of prices.csv that you have not seen/);
  });

  test("until all of it has been read", async () => {
    const coder = [read(), read(601), write, file("add.js", GOOD)];
    const w = await world({ ...FIXING, coder }, { ...BUGGY, "prices.csv": rows(1000) });
    await w.run();
    expect(w.files()["prices.csv"]).toBe(content);
  });
});
