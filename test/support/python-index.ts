import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { scratch } from "./world.ts";

export interface Release {
  name: string;
  version: string;
  code?: string;
  requires?: string[];
  /** Makes it a source package. Its build runs this first. */
  build?: string;
}

/** A build backend with no needs of its own. It makes the wheel that `release.json` describes. */
export const BACKEND = `import json, os, zipfile
def wheel(folder, name, version, code=None, requires=(), **_):
    path, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info/"
    with zipfile.ZipFile(os.path.join(folder, path), "w") as archive:
        if code is not None: archive.writestr(name + ".py", f"VERSION = {version!r}\\n{code}")
        archive.writestr(info + "METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n" + "".join(f"Requires-Dist: {each}\\n" for each in requires))
        archive.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr(info + "RECORD", "".join(each + ",,\\n" for each in archive.namelist()))
    return path
def build_wheel(folder, *_, **__):
    release = json.load(open("release.json"))
    exec(release["build"])
    return wheel(folder, **release)
`;
export const BUILD_SYSTEM =
  '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n';

const PUBLISH = `${BACKEND}
import io, sys, tarfile
releases, backend, system = json.loads(sys.argv[1])
for release in releases:
    release.setdefault("code", "")
    if "build" not in release:
        wheel(".", **release)
        continue
    top = release["name"] + "-" + release["version"]
    with tarfile.open(top + ".tar.gz", "w:gz") as archive:
        for path, text in {"backend.py": backend, "pyproject.toml": system, "release.json": json.dumps(release)}.items():
            entry = tarfile.TarInfo(top + "/" + path)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
`;

/** An index on the loopback, as the user's mirror for pip and uv. It notes each request, with its login. */
export async function pythonIndex(releasesAt: (url: string) => Release[]) {
  const folder = scratch();
  const requests: string[] = [];
  const server = createServer(({ url = "", headers }, response) => {
    requests.push(`${url} ${atob(headers.authorization?.split(" ")[1] ?? "")}`.trim());
    const [, kind, name] = url.split("/");
    const files = readdirSync(folder).filter((file) => file === name || file.startsWith(`${name}-`));
    if (!files.length) response.writeHead(404).end();
    else if (kind === "files") response.end(readFileSync(join(folder, name)));
    else
      response
        .writeHead(200, { "content-type": "text/html" })
        .end(`<!DOCTYPE html>${files.map((file) => `<a href="/files/${file}">${file}</a>`).join("")}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  execFileSync("python3", ["-c", PUBLISH, JSON.stringify([releasesAt(origin), BACKEND, BUILD_SYSTEM])], {
    cwd: folder,
  });
  const url = `${origin}/simple`;
  for (const name of ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"]) vi.stubEnv(name, url);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  /** Unpacks wheels into a project's new `.venv`. */
  const venv = (dir: string, ...wheels: string[]) =>
    execFileSync(
      "sh",
      [
        "-c",
        'python3 -m venv --without-pip .venv && for wheel; do python3 -m zipfile -e "$wheel" .venv/lib/*/site-packages; done',
        "sh",
        ...wheels.map((wheel) => join(folder, `${wheel}-py3-none-any.whl`)),
      ],
      { cwd: dir },
    );
  return { origin, url, requests, venv };
}

/** A right `add`, below the lines `first`. */
export const addWith = (first: string) => `${first}\n\n\ndef add(a, b):\n    return a + b\n`;
export const ADD_TEST =
  "import unittest\nfrom add import add\nclass T(unittest.TestCase):\n    def test_c1(self):\n        self.assertEqual(add(1, 2), 3)\n";
