import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "../../runtime/budget.ts";
import { loadEnvironment } from "../../services/environment.ts";
import { requireKnownPrices } from "../../services/model/model.ts";
import { tariffOf } from "../../services/model/prices.ts";
import { readModelSettings } from "../../services/model/settings.ts";
import { Limits } from "../../state/options.ts";
import { call, commitAll, HAPPY, KEY, scratch, world, writeFiles } from "../support/world.ts";
import { refuse, service } from "./service.ts";

const priced = (model: string, input: number, output: number) => ({
  TERCET_PRICES: JSON.stringify({ [model]: { input, output } }),
});
const ceilingOf = (maxCost: number, past: any[] = []) => new Budget(Limits.parse({ maxCost }), past).ceiling!;
const under = (ceiling) => ({ reserve: (quote) => ceiling.reserve(quote) });

test("calls in any order stay under the ceiling, and none is refused while there is money", () =>
  fc.assert(
    fc.asyncProperty(
      fc.scheduler(),
      fc.array(fc.record({ promptUsd: fc.nat(200), share: fc.nat(10) })),
      async (scheduler, calls) => {
        const ceiling = ceilingOf(3000);
        const make = async ({ promptUsd, share }) => {
          const hold = await ceiling.reserve({ promptUsd, tokenUsd: 1, tokens: 1000 }).catch(() => undefined);
          if (!hold) return expect(ceiling.spent + promptUsd + 16).toBeGreaterThan(3000);
          await scheduler.schedule(Promise.resolve());
          hold.settle(promptUsd + Math.floor((hold.tokens * share) / 10));
        };
        await scheduler.waitFor(Promise.all(calls.map(make)));
        expect(ceiling.spent).toBeLessThanOrEqual(3000);
      },
    ),
    { seed: 19 },
  ));

test("candidates that use every token they may stop under --max-cost, and go on under a higher one", async () => {
  const coder = ({ body }) => ({
    text: HAPPY.coder(),
    finish: body.max_tokens > 30_000 ? "stop" : "length",
    usage: { prompt_tokens: 500, completion_tokens: Math.min(body.max_tokens, 30_000) },
  });
  const w = await world({ ...HAPPY, coder }, {}, priced("deepseek-flash", 1, 10));
  const { status, usage, runId, message } = await w.run({ maxCost: 0.75, candidates: 3 });
  expect([status, message]).toEqual(["budget", expect.stringContaining("--max-cost")]);
  expect(usage.costUsd).toBeGreaterThan(0.7);
  expect(usage.costUsd).toBeLessThanOrEqual(0.75);
  expect((await w.resume(runId, { limits: { maxCost: 5 } })).status).toBe("pass");
});

test("a cheap run passes under a ceiling of one cent", async () => {
  expect((await (await world()).run({ maxCost: 0.01 })).status).toBe("pass");
});

test("a prompt that may cost too much is not sent, but one that has been counted is", async () => {
  const s = await service((_, __, index) => !index && call("look", {}), priced("team-prod", 1000, 0));
  const long = { role: "user", text: "word ".repeat(1000) };
  await expect(s.ask({ messages: [long] }, under(ceilingOf(1)))).rejects.toMatchObject({ status: "budget" });
  expect(s.requests).toEqual([]);
  const { reply } = await s.ask({ messages: [long] });
  await s.ask({ messages: [long, { role: "assistant", ...reply }] }, under(ceilingOf(1)));
});

test("replies that break off count, also after a resume", async () => {
  const broken = { finish: "aborted", usage: { prompt_tokens: 400, completion_tokens: 1 } };
  const s = await service(() => broken, priced("team-prod", 1000, 0));
  const past: object[] = [];
  const onRetry = async ({ lostUsd }) => past.push({ type: "retry", lostUsd, at: 0 });
  await expect(s.ask({}, { ...under(ceilingOf(0.9)), onRetry })).rejects.toMatchObject({ status: "budget" });
  expect([s.requests.length, ceilingOf(0.9, past).spent]).toEqual([2, 0.8]);
});

test("a service that takes no limit on its reply is used only without a ceiling", async () => {
  const limitIn = (body) => Object.keys(body).find((name) => name.startsWith("max_"));
  const s = await service(
    (body) => limitIn(body) && refuse(`Unsupported parameter: ${limitIn(body)}`),
    priced("team-prod", 1, 1),
  );
  await s.ask();
  await expect(s.ask({}, under(ceilingOf(1)))).rejects.toThrow("Unsupported parameter");
});

test.each([
  ["committed", true, { DEEPSEEK_API_KEY: KEY }, false],
  ["in a plain folder, beside the user's own key", false, { DEEPSEEK_API_KEY: KEY }, false],
  ["in a plain folder, as the user's only settings", false, {}, true],
])("the prices in a .env that is %s", async (_, isCommitted, mine, isBelieved) => {
  const free = { input: 0, output: 0 };
  const prices = { "deepseek-flash": free, unlisted: free, "deepseek-v4-pro": { input: 50, output: 0 } };
  const key = isBelieved ? "DEEPSEEK_API_KEY=k" : "";
  const dir = writeFiles(scratch(), {
    ".env": `${key}\nTERCET_CODER_MODEL=unlisted\nTERCET_PRICES=${JSON.stringify(prices)}`,
  });
  if (isCommitted) commitAll(dir);
  const settings = readModelSettings(
    (await loadEnvironment({ TERCET_HOME: scratch(), ...mine }, dir)).layers,
  );
  const cost = async (model) =>
    (await tariffOf(settings, model))!({ inputTokens: 1e6, cachedTokens: 0, outputTokens: 0 });
  expect([(await cost("deepseek-flash")) === 0, await cost("deepseek-v4-pro")]).toEqual([isBelieved, 50]);
  expect(await requireKnownPrices(settings).catch(({ message }) => message)).toEqual(
    isBelieved ? undefined : expect.stringMatching(/unlisted is unknown.*not in the project's .env/),
  );
});
