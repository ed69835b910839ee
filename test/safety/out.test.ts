import { describe, expect, test } from "vitest";
import { graph as write } from "../../graphs/write.ts";
import { PASS, plan, world } from "../support/world.ts";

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
