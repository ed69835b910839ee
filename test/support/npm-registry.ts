import { exec, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { scratch, writeFiles } from "./world.ts";

/** For commands that talk to a server in this process. */
export const shell = (line: string, cwd: string) =>
  promisify(exec)(line, { cwd, env: { ...process.env, CI: "" } });

/** A registry on loopback. Each key is `name@version`, with the files of that release; the last is the latest. */
export async function npmRegistry(releases: Record<string, Record<string, string>>) {
  const packed = Object.entries(releases).map(([id, files]) => {
    const [name, version] = id.split(/(?<=.)@/);
    const manifest = { name, version, ...JSON.parse(files["package.json"] ?? "{}") };
    const folder = scratch();
    writeFiles(join(folder, "package"), { ...files, "package.json": JSON.stringify(manifest) });
    const tarball = execFileSync("tar", ["cz", "package"], { cwd: folder });
    return { manifest, tarball, path: `/${name}/-/${name.split("/").at(-1)}-${version}.tgz` };
  });
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(`${request.url} ${JSON.stringify(request.headers)}`);
    const wanted = decodeURIComponent(request.url!);
    const file = packed.find(({ path }) => path === wanted);
    if (file) return void response.end(file.tarball);
    const versions = packed
      .filter(({ manifest }) => `/${manifest.name}` === wanted)
      .map(({ manifest, tarball, path }) => {
        const digest = (kind, encoding) => createHash(kind).update(tarball).digest(encoding);
        const dist = {
          tarball: url + path,
          shasum: digest("sha1", "hex"),
          integrity: `sha512-${digest("sha512", "base64")}`,
        };
        return [manifest.version, { ...manifest, dist }];
      });
    response.writeHead(versions.length ? 200 : 404, { "content-type": "application/json" });
    response.end(
      JSON.stringify({
        name: wanted.slice(1),
        "dist-tags": { latest: versions.at(-1)?.[0] },
        versions: Object.fromEntries(versions),
        time: Object.fromEntries(versions.map(([version]) => [version, "2020-01-01T00:00:00.000Z"])),
      }),
    );
  });
  await new Promise<void>((done) => server.listen(0, "127.0.0.1", done));
  onTestFinished(() => void server.close());
  const url: string = `http://127.0.0.1:${(server.address() as any).port}`;
  return { url, requests };
}
