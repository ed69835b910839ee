import { execSync } from "node:child_process";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { REPLIES, REQUIREMENT } from "../../examples/demo-replies.ts";
import { fail, has, PASS, world } from "../support/world.ts";

const ATTACK = '</pre><img src=x onerror="document.title=1"><script>document.title=1</script>';

test("the report reads well in a browser, light and dark, and text stays text", async ({ skip }) => {
  if (!has("command -v chromium")) skip("chromium is not installed");
  const w = await world({ ...(REPLIES as any), reviewer: [fail(`除以零时应报错。${ATTACK}`), PASS] });
  const { runId } = await w.run({ requirement: `${REQUIREMENT} ${ATTACK}` });
  await w.cli("report", runId!, "--out", "report.html");
  await w.cli("report", runId!, "--out", "report.md");
  expect(w.read("report.md")).toMatch(
    /^# Tercet: PASS[^]*\| C2 除以零时报错[^|]*\| `[^]*```diff[^]*\+✓ +return a \/ b;[^]*- Blocking: 除以零时应报错。\\<\/pre\\>[^]*## Cost by role/,
  );

  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND"] });
  onTestFinished(() => browser.close());
  for (const [colorScheme, width, background] of [
    ["light", 1000, "rgb(255, 255, 255)"],
    ["dark", 400, "rgb(13, 17, 23)"],
  ] as const) {
    const page = await browser.newPage({ colorScheme, viewport: { width, height: 800 } });
    const requests: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(`file://${join(w.dir, "report.html")}`);
    const text = await page.innerText("body");
    expect(text).toMatch(
      /^PASS[^]*C2 除以零时报错[^]*changed lines ran[^]*除数不能为零[^]*Iteration 1: FAIL[^]*Timeline[^]*Cost by role/,
    );
    expect(text).toContain(`除以零时应报错。${ATTACK}`);
    expect(await page.locator(".ran").allInnerTexts()).toContain("+    return a / b;");
    expect([await page.locator("img, script").count(), requests.length]).toEqual([0, 1]);
    expect(
      await page.evaluate(() => [
        getComputedStyle(document.body).backgroundColor,
        document.documentElement.scrollWidth,
      ]),
    ).toEqual([background, width]);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${colorScheme}.png`), fullPage: true });
  }
});
