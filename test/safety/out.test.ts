import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { graph as analyze } from "../../graphs/analyze.ts";
import { graph as write } from "../../graphs/write.ts";
import { PASS, plan, world, writeFiles } from "../support/world.ts";

describe("write", () => {
  const replies = { planner: [plan()], writer: ["Dear Zoë,\n\nGoodbye."], reviewer: [PASS] };
  const request = { requirement: "Add a closing line", out: "book.md" };

  test.each([
    ["too long", Buffer.from("A line of the book.\n".repeat(10_000))],
    ["not UTF-8", Buffer.from("d6d0cec40a", "hex")],
    ["not UTF-8", Buffer.from("No byte order mark", "utf16le")],
  ])("refuses a file that is %s before any model call", async (cause, bytes) => {
    const w = await world(replies, { "book.md": bytes });
    expect(await w.run(request, write)).toMatchObject({
      status: "error",
      message: expect.stringContaining(cause),
      usage: { calls: 0 },
    });
    expect(w.files("hex")).toEqual({ "book.md": bytes.toString("hex") });
  });

  test("shows the writer a file in UTF-16", async () => {
    const w = await world(replies, { "book.md": Buffer.from("\uFEFFDear Zoë,\r\n", "utf16le") });
    expect((await w.run(request, write)).status).toBe("pass");
    expect(w.model.of("writer")[0].text).toContain("Dear Zoë,\n");
  });
});

describe("analyze", () => {
  // One store, so that a Python without pandas installs it once.
  const home = mkdtempSync(join(tmpdir(), "tercet-test-"));
  afterAll(() => rmSync(home, { recursive: true }));
  const script = (chart) =>
    `from data import tables, publish\ntotal = tables["sales"]["sales"].sum()\nopen("${chart}", "w").write(str(total))\npublish({"total": total}, "Total: {total} ![Sales](${chart})")`;
  const begin = async (files, analyst = [script("c.svg"), script("c.svg")]) => {
    const replies = {
      planner: () => plan({ interface: ["total: the sum of sales"] }),
      analyst,
      tester: () => script("check.svg"),
      reviewer: () => PASS,
    };
    const w = await world(
      replies,
      { "sales.csv": "city,sales\na,1\nb,2\n", ...files },
      { TERCET_HOME: home },
    );
    const request = { requirement: "Total sales?", out: "report.md", data: [join(w.dir, "sales.csv")] };
    return { w, run: () => w.run(request, analyze) };
  };

  test("keeps a report and a script that were written by hand", async () => {
    const mine = { "report.md": "mine\n", "report_files/data.py": "MINE = 1\n" };
    const { w, run } = await begin(mine);
    expect(await run()).toMatchObject({
      status: "error",
      message: expect.stringContaining("report.md, report_files/data.py"),
      usage: { calls: 0 },
    });
    expect(w.files()).toMatchObject(mine);
  });

  test("keeps a picture of the user's that a chart is named like", async () => {
    const { w, run } = await begin({ "report_files/c.svg": "mine" }, [script("c.svg"), script("d.svg")]);
    expect(await run()).toMatchObject({ status: "pass", iterations: 2 });
    expect(w.files()).toMatchObject({ "report_files/c.svg": "mine", "report_files/d.svg": "3" });
  });

  test("runs again over its own output, until that is edited", async () => {
    const { w, run } = await begin({});
    await run();
    writeFiles(w.dir, { "sales.csv": "city,sales\na,1\nb,4\n" });
    expect((await run()).status).toBe("pass");
    expect(w.files()["report_files/c.svg"]).toBe("5");
    writeFiles(w.dir, { "report.md": `${w.files()["report.md"]}My conclusion.\n` });
    expect((await run()).message).toContain("would replace report.md, which");
  });
});
