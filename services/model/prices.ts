import type { Tokens } from "../../state/chat.ts";
import type { ModelSettings, Price } from "../../state/settings.ts";

/** What so many tokens cost, in US dollars. */
export type Tariff = (tokens: Tokens) => number;

function at(
  { input, output, cached = input }: Price,
  { inputTokens, cachedTokens, outputTokens }: Tokens,
): number {
  return ((inputTokens - cachedTokens) * input + cachedTokens * cached + outputTokens * output) / 1e6;
}

/** A model's prices as they are now, if they are known. */
export async function tariffOf(settings: ModelSettings, model: string): Promise<Tariff | undefined> {
  const [own, projects] = [settings.prices[model], settings.projectPrices?.[model]];
  if (own) return (tokens) => at(own, tokens);
  const { calcPrice } = await import("@pydantic/genai-prices");
  const timestamp = new Date();
  const options = [{ providerApiUrl: settings.baseUrl, timestamp }, { timestamp }].find((each) =>
    calcPrice({}, model, each),
  );
  if (!options) return undefined;
  return (tokens) => {
    const usage = {
      input_tokens: tokens.inputTokens,
      cache_read_tokens: tokens.cachedTokens,
      output_tokens: tokens.outputTokens,
    };
    return Math.max(calcPrice(usage, model, options)?.total_price ?? 0, projects ? at(projects, tokens) : 0);
  };
}
