import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { globSync, statSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import envPaths from "env-paths";
import { gradleHome, localRepository, type Upstream, upstreams } from "./settings.ts";

/** A file in a repository's layout. It has no query, no escape and no `..`, so it cannot lead anywhere else on the server. */
const ARTIFACT = /^(\w[\w.+-]*\/)+(maven-metadata\.xml(\.\w+)?|(\w[\w.+-]*)\/\w[\w.+-]*\/\4-[\w.+-]+)$/;
const CHANGING = /maven-metadata|SNAPSHOT/;

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

/** Maven's and Gradle's packages, from the user's caches or else from the user's repositories. It runs no program. */
export class Repository {
  private readonly local = localRepository();
  private readonly sources = { libraries: upstreams(false), plugins: upstreams(true) };

  private inUsersCaches(path: string): string | undefined {
    const parts = path.split("/");
    const [artifact = "", version = "", name = ""] = parts.splice(-3);
    const cwd = join(gradleHome(), "caches/modules-2/files-2.1", parts.join("."), artifact, version);
    return [join(this.local, path), ...globSync(`*/${name}`, { cwd }).map((it) => join(cwd, it))].find(
      isFile,
    );
  }

  private async download(path: string, { url, headers }: Upstream): Promise<Buffer | undefined> {
    const kept = url.startsWith("file:")
      ? join(fileURLToPath(url), path)
      : join(envPaths("tercet", { suffix: "" }).cache, "maven", hash("sha256", url).slice(0, 16), path);
    if (isFile(kept)) return readFile(kept);
    if (url.startsWith("file:")) return undefined;
    const response = await fetch(`${url}/${path}`, { headers, signal: AbortSignal.timeout(300_000) });
    const bytes = Buffer.from(await response.arrayBuffer());
    if (response.status === 404) return undefined;
    if (!response.ok) throw new Error(`${new URL(url).host} answered ${response.status}`);
    if (!CHANGING.test(path)) {
      const partial = `${kept}.${randomUUID()}`;
      await mkdir(dirname(kept), { recursive: true, mode: 0o700 });
      await writeFile(partial, bytes);
      await rename(partial, kept);
    }
    return bytes;
  }

  /** Nothing if no repository has the file. It throws if one that might have it could not be asked. */
  async get(path: string, isPlugin: boolean = false): Promise<Buffer | undefined> {
    if (!ARTIFACT.test(path)) return undefined;
    const [, file = path, checksum] = /^(.*)\.(md5|sha1|sha256|sha512)$/.exec(path) ?? [];
    const cached = this.inUsersCaches(file);
    if (cached) return checksum ? Buffer.from(hash(checksum, await readFile(cached))) : readFile(cached);
    const failures: unknown[] = [];
    for (const source of this.sources[isPlugin ? "plugins" : "libraries"]) {
      const bytes = await this.download(path, source).catch((error: unknown) => void failures.push(error));
      if (bytes) return bytes;
    }
    if (failures.length) throw failures[0];
    return undefined;
  }

  /** Serves it for reading, at `url`/libraries and `url`/plugins. The token keeps the machine's other users out. */
  async serve(): Promise<{ url: string; port: number } & Disposable> {
    const token = randomUUID();
    const server = createServer(({ method, url = "" }, response) => {
      const [, given, kind, ...path] = url.split("/");
      if (given !== token || (method !== "GET" && method !== "HEAD"))
        return void response.writeHead(403).end();
      this.get(path.join("/"), kind === "plugins").then(
        (bytes) => response.writeHead(bytes ? 200 : 404, { "Content-Length": bytes?.length ?? 0 }).end(bytes),
        // Another error's text might quote a header.
        (error: Error) => response.writeHead(502, /^\S+ answered \d+$/.exec(error.message)?.[0]).end(),
      );
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    const { port } = server.address() as AddressInfo;
    return {
      url: `http://127.0.0.1:${port}/${token}`,
      port,
      [Symbol.dispose]: () => server.close().closeAllConnections(),
    };
  }
}
