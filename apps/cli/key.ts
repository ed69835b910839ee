import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "../../runtime/open-run.ts";
import { loadEnvironment } from "../../services/environment.ts";
import { missingKey } from "../../services/model/settings.ts";
import { readUserText, replaceFile } from "../../services/text-file.ts";
import { realPath } from "../../services/workspace/places.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import { askUser, canAsk } from "./ask.ts";
import { print } from "./output.ts";

function saveKey(file: string, name: string, key: string): void {
  const others = existsSync(file) ? `${readUserText(file).trimEnd()}\n` : "";
  try {
    replaceFile(realPath(file), `${others}${name}=${key}\n`, 0o600);
  } catch (error) {
    const cause = `The key cannot be saved in ${file} (${messageOf(error)})`;
    throw new TercetError("store", cause, `Set ${name} in the environment instead.`);
  }
}

/** At a terminal, asks for a key that the settings lack, and saves it in the store. Gives the host that has it. */
export async function withKey(host: Host): Promise<Host> {
  const missing = canAsk() && missingKey(host.environment.layers);
  if (!missing) return host;
  const { name, baseUrl } = missing;
  let question = `No key is set for ${baseUrl}. Paste your ${name}, which will not be shown, or press Enter to skip.`;
  for (;;) {
    const key = (await askUser(question, true))?.replace(`${name}=`, "");
    if (key === undefined) throw new TercetError("interrupted", "No key was saved", "Run the command again.");
    if (!key) return host;
    if (/^[\w.~+/=:-]+$/.test(key)) {
      const file = join(host.environment.home, ".env");
      saveKey(file, name, key);
      print(`Saved in ${file}, which only you can read.\n`, process.stderr);
      return { ...host, environment: await loadEnvironment() };
    }
    question = "That is not a key. Paste the key alone, or press Enter to skip.";
  }
}
