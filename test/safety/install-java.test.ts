import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Repository } from "../../project/languages/java/repository.ts";
import { file, HAPPY, has, plan, scratch, world, writeFiles } from "../support/world.ts";

const PASSWORD = "m1rror-pass-7f3a";

/** A new HOME whose only Maven file names a mirror, which wants a password. */
async function homeWithMirror(get: (path: string) => Promise<Buffer | undefined>) {
  const asked: string[] = [];
  const server = createServer(async ({ url, headers }, response) => {
    asked.push(url!);
    if (headers.authorization !== `Basic ${btoa(`me:${PASSWORD}`)}`) return response.writeHead(401).end();
    const bytes = await get(url!.slice("/repo/".length));
    response.writeHead(bytes ? 200 : 404).end(bytes);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const home = writeFiles(scratch(), {
    ".m2/settings.xml": `<settings>
<mirrors><mirror><id>work</id><mirrorOf>*</mirrorOf><url>http://127.0.0.1:${(server.address() as any).port}/repo/</url></mirror></mirrors>
<servers><server><id>work</id><username>me</username><password>\${env.MIRROR_PASSWORD}</password></server></servers></settings>`,
  });
  const variables = { HOME: home, XDG_CACHE_HOME: join(home, ".cache"), MIRROR_PASSWORD: PASSWORD };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  return { home, asked };
}

test("the loopback repository only reads artifacts, for one who has its token, and downloads each once", async () => {
  const { asked } = await homeWithMirror(async () => Buffer.from("jar"));
  using server = await new Repository().serve();
  const status = async (url, method = "GET") => (await fetch(url, { method })).status;
  const jar = `${server.url}/libraries/a/b/1/b-1.jar`;
  expect([await status(jar), await status(jar, "HEAD"), await status(jar, "PUT")]).toEqual([200, 200, 403]);
  expect(await status(`http://127.0.0.1:${server.port}/guess/libraries/a/b/1/b-1.jar`)).toBe(403);
  for (const path of ["api/security/token", "a/b/1/b-1.jar?x", "a/..%2f..%2fb/1/b-1.jar"])
    expect(await status(`${server.url}/libraries/${path}`)).toBe(404);
  expect(asked).toEqual(["/repo/a/b/1/b-1.jar"]);
});

test.skipIf(!has("command -v mvn"))(
  "a fresh clone of two modules gets its first JUnit test and a planned package from the mirror, and nothing gets out",
  async () => {
    const registry = new Repository();
    const { home, asked } = await homeWithMirror((path) => registry.get(path));
    const mark = join(scratch(), "mark");
    const pom = (name, rest) =>
      `<project>\n  <modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>${name}</artifactId><version>1</version>
  <properties><maven.compiler.release>25</maven.compiler.release></properties>\n  ${rest}\n</project>\n`;
    const path = "core/src/main/java/a/Add.java";
    const add = (sum) => `package a;\npublic class Add { static int add(int a, int b) { return ${sum}; } }\n`;
    const firstTest = `package a;
import static org.junit.jupiter.api.Assertions.*;
class AddTest {
  @org.junit.jupiter.api.Test void c1() {
    assertEquals(5, Add.add(2, 3));
    assertFalse(new java.io.File("${home}/.m2/settings.xml").exists());
    assertNull(System.getenv("MIRROR_PASSWORD"));
    assertNull(System.getenv("MAVEN_OPTS"));
  }
}\n`;
    const w = await world(
      {
        ...HAPPY,
        planner: () =>
          plan({
            dependencies: ["maven:org.apache.commons:commons-lang3:3.20.0"],
            task_list: [{ id: 1, task: "add", priority: "high", files: [path] }],
          }),
        coder: () => file(path, add('org.apache.commons.lang3.math.NumberUtils.toInt("" + a) + b')),
        tester: () => file("core/src/test/java/a/AddTest.java", firstTest),
      },
      {
        // Any Maven that starts in the project writes this file, if it can.
        ".mvn/jvm.config": `-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput -XX:LogFile=${mark}\n`,
        "pom.xml": pom("all", "<packaging>pom</packaging><modules><module>core</module></modules>"),
        "core/pom.xml": pom(
          "core",
          "<dependencies><dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>6.1.3</version><scope>test</scope></dependency></dependencies>",
        ),
        [path]: add("a - b"),
      },
    );
    const result = await w.run();
    expect(result.status, result.message).toBe("pass");
    expect(w.read("core/pom.xml")).toContain("<artifactId>commons-lang3</artifactId>");
    expect(asked.join()).toContain("surefire-junit-platform");
    expect([existsSync(mark), readdirSync(join(home, ".m2"))]).toEqual([false, ["settings.xml"]]);
  },
);
