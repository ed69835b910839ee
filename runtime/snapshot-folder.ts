import { checkProjectDir } from "../services/workspace/places.ts";
import { Snapshots } from "../services/workspace/snapshots.ts";

/** Keeps a folder as it is now in the store at `home`. A later check can take the hash as its `baseTree`. */
export async function snapshotFolder(home: string, folder: string): Promise<string> {
  const dir = checkProjectDir(folder, home);
  return new Snapshots(home, dir).capture(dir);
}
