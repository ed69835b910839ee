import type { Tokens } from "../../state/chat.ts";
import type { ModelSettings } from "../../state/settings.ts";

/** What a call cost in US dollars, or null if the model's price is unknown. */
export async function costOf(settings: ModelSettings, model: string, tokens: Tokens): Promise<number | null> {
  const { inputTokens, outputTokens } = tokens;
  const cachedTokens = Math.min(tokens.cachedTokens, inputTokens);
  const price = settings.prices[model];
  if (price) {
    const input = (inputTokens - cachedTokens) * price.input + cachedTokens * (price.cached ?? price.input);
    return (input + outputTokens * price.output) / 1e6;
  }
  const { calcPrice } = await import("@pydantic/genai-prices");
  const usage = { input_tokens: inputTokens, cache_read_tokens: cachedTokens, output_tokens: outputTokens };
  const found = calcPrice(usage, model, { providerApiUrl: settings.baseUrl }) ?? calcPrice(usage, model);
  return found?.total_price ?? null;
}
