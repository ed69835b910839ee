import type { Host } from "../../runtime/open-run.ts";
import { TercetError } from "../../state/errors.ts";

export const QUEUE = "tercet";

export function connectionOf({ environment }: Host): {
  connectionString: string;
  migrate: true;
  max: number;
} {
  if (!environment.databaseUrl)
    throw new TercetError(
      "settings",
      "TERCET_DATABASE_URL is not set",
      "Set it to the PostgreSQL that the batch uses.",
    );
  return { connectionString: environment.databaseUrl, migrate: true, max: 3 };
}
