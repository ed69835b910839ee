import { loadEnvironment } from "../../services/environment.ts";
import type { Host } from "../../runtime/open-run.ts";
import { Store } from "../../services/store/store.ts";
import type { Invocation } from "./program.ts";

/** A command that is given the store, open for as long as it runs. */
export function withStore(
  command: (invocation: Invocation, host: Host) => Promise<void>,
): (invocation: Invocation) => Promise<void> {
  return async (invocation) => {
    const environment = await loadEnvironment();
    const store = await Store.open(environment);
    await command(invocation, { environment, store }).finally(() => store.db.close());
  };
}
