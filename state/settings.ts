import { z } from "zod";

/** US dollars per million tokens. */
export const Price = z.object({
  input: z.number().nonnegative(),
  output: z.number().nonnegative(),
  cached: z.number().nonnegative().optional(),
});
export type Price = z.output<typeof Price>;

export const Effort = z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]);

export interface RoleSettings {
  model: string;
  thinking?: boolean;
  effort?: z.output<typeof Effort>;
}

export interface ModelSettings {
  service: "DeepSeek" | "OpenAI-compatible";
  baseUrl: string;
  apiKey?: string;
  keyVariable: string;
  keySource: string;
  api?: "chat" | "responses";
  defaults: RoleSettings;
  /** Overrides by node name, and "escalation" for the stronger coder. */
  roles: Record<string, Partial<RoleSettings>>;
  temperature: number;
  maxTokens?: number;
  contextTokens?: number;
  deadline: number;
  retries?: number;
  /** The proxy that calls go through. */
  proxy?: string;
  prices: Record<string, Price>;
  /** From a `.env` that may have come with the project. They can raise a known price, and no more. */
  projectPrices?: Record<string, Price>;
}

/** Where runs are kept. */
export interface StoreSettings {
  home: string;
  databaseUrl?: string;
}
