import { execSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { withGradleDependency } from "../../project/languages/java/gradle-script.ts";
import { java } from "../../project/languages/java/index.ts";
import { writeLaunchers } from "../../project/languages/java/launchers.ts";
import { withDependency } from "../../project/languages/java/pom.ts";
import { noSyntax } from "../../project/syntax.ts";
import { viewOf } from "../../project/view.ts";
import { file, HAPPY, has, scratch, SLOW, world, writeFiles } from "../support/world.ts";

const pom = (name, rest = "") =>
  `<project>\n  <modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>${name}</artifactId><version>1</version>\n  ${rest}\n</project>\n`;
const needs = (group, name, version) =>
  `<dependencies><dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version></dependency></dependencies>`;
const view = (files, works = "") =>
  viewOf({
    files: Object.keys(files),
    text: (path) => files[path],
    ask: async (line) => (line.startsWith(`${works} `) ? "" : undefined),
  });
const found = async (files, works?) =>
  (await java.components(view(files, works))).map(({ dir, checks }) => `${dir} ${checks[0].command}`);

test("each build is run once, from its top", async () => {
  const files = {
    "pom.xml": pom("all", "<modules><module>core</module></modules>"),
    "core/pom.xml": pom("core"),
    "core/src/it/case/pom.xml": pom("case"),
    "demo/pom.xml": pom("demo", needs("a", "core", "1")),
    "tool/pom.xml": pom("tool"),
    "app/settings.gradle.kts": 'include("lib")',
    "app/lib/build.gradle.kts": "",
  };
  for (const dir of ["core", "core/src/it/case", "demo", "tool", "app/lib"])
    files[`${dir}/src/test/java/ATest.java`] = "";
  expect(await found(files)).toEqual([". mvn test", "tool mvn test", "app gradle test"]);
});

test.for([
  ["", "exit"],
  ["import org.junit.Test;", "gradle"],
])("tests with a main and the imports %j are read by %s", async ([imports, runner]) => {
  const files = { "build.gradle": "", "src/test/Main.java": `${imports} class Main { void main() {} }` };
  expect((await java.components(view(files)))[0].checks[0].runner).toBe(runner);
});

test.for(["mvn", "gradle"])("of two build files, that of %s is used if only it compiles", async (program) => {
  expect(await found({ "pom.xml": pom("a"), "build.gradle": "" }, program)).toEqual([`. ${program} test`]);
});

test("a wrapper's distribution is used if the user has it, and else the program on the PATH", () => {
  const programs = ["wrapper/dists/gradle-8.1-bin/x1/gradle-8.1/bin/gradle", "path/gradle"];
  const home = writeFiles(
    scratch(),
    Object.fromEntries(programs.map((it) => [it, `#!/bin/sh\necho ${it}\n`])),
  );
  for (const path of programs) chmodSync(join(home, path), 0o755);
  vi.stubEnv("GRADLE_USER_HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const started = ["8.1", "8.2"].map((version) => {
    const wrapper = {
      "gradle/wrapper/gradle-wrapper.properties": `distributionUrl=x/gradle-${version}-bin.zip\n`,
    };
    const bin = writeLaunchers(scratch(), "", view(wrapper));
    const env = { PATH: `${bin}:${home}/path:/bin`, TERCET_TOP: home };
    return execSync("gradle", { cwd: home, env }).toString().trim();
  });
  expect(started).toEqual(programs);
});

test("a package is recorded in the manifest's own list, and an upgrade moves the version where it is set", () => {
  const left = { group: "g", artifact: "left", version: "2", isForTests: false };
  const byProperty = (version) =>
    pom("a", `<properties><!-- <v>0</v> --><v>${version}</v></properties>${needs("g", "left", "${v}")}`);
  expect(withDependency(byProperty(1), left)).toBe(byProperty(2));
  const plugin = `<build><plugins><plugin>${needs("g", "left", "1")}</plugin></plugins></build>`;
  expect(withDependency(pom("a", plugin), left).replace(/\s/g, "")).toBe(
    pom("a", plugin + needs("g", "left", "2")).replace(/\s/g, ""),
  );
  const script = 'buildscript {\n  dependencies { classpath "g:x:1" }\n}\ndependencies {\n}\n';
  const added = withGradleDependency(script, { ...left, version: "1" });
  expect(withGradleDependency(added, left)).toBe(
    script.replace(/}\n$/, '    implementation("g:left:2")\n}\n'),
  );
});

const surefire = (version, rest = "") =>
  `<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>${version}</version>${rest}</plugin></plugins></build>`;
const GRADLE = "subprojects {\n  dependencies { }\n  test { useJUnitPlatform() }\n}\n";

test.for([
  ["pom.xml", pom("a", surefire(1)), pom("a", surefire(2) + needs("g", "x", 1)), false],
  [
    "pom.xml",
    pom("a", surefire(1)),
    pom("a", surefire(1, "<configuration><skip>true</skip></configuration>")),
    true,
  ],
  ["pom.xml", pom("a"), pom("a", "<properties><skipTests>true</skipTests></properties>"), true],
  ["build.gradle", GRADLE, `// test\n${GRADLE.replace("{ }", "{ api 'a:test:1' }")}`, false],
  ["build.gradle", GRADLE, GRADLE.replace("use", "exclude '**/A*'; use"), true],
] as const)("%s, edit %#: only a change to how tests run counts", ([path, before, after, counts]) => {
  const [was, is] = [before, after].map((text) => JSON.stringify(java.testSettings(path, text, noSyntax())));
  expect(was !== is).toBe(counts);
});

test("a model may name no new repository", () => {
  const installer = java.installer!;
  const own = pom(
    "a",
    "<repositories><repository><url>https://repo.example</url></repository></repositories>",
  );
  expect(installer.refusal("pom.xml", pom("a"), own)).toContain("repo.example");
  expect(installer.refusal("pom.xml", own, own)).toBeUndefined();
  expect(
    installer.refusal("build.gradle", "", "repositories { maven { url 'https://repo.example' } }"),
  ).toBeDefined();
});

test.for([
  ["mvn", "pom.xml", (version) => pom("a", needs("com.google.guava", "guava", version)), {}],
  [
    "gradle",
    "build.gradle",
    (version) =>
      `plugins { id "java" }\nrepositories { mavenCentral() }\ndependencyLocking { lockAllConfigurations() }\ndependencies { implementation("com.google.guava:guava:${version}") }\n`,
    {
      "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
      "gradle.lockfile":
        "com.google.guava:guava:20.0=compileClasspath,runtimeClasspath,testCompileClasspath,testRuntimeClasspath\n",
    },
  ],
] as const)(
  "with %s, the coder's upgrade is tested on the new version",
  SLOW,
  async ([program, path, text, rest], { skip }) => {
    if (!has(`command -v ${program}`)) skip(`${program} is not installed`);
    const w = await world(
      { ...HAPPY, coder: () => file(path, text("21.0")), tester: () => "No tests." },
      {
        ...rest,
        [path]: text("20.0"),
        "src/main/java/A.java":
          'class A { Object a = com.google.common.base.Objects.toStringHelper("a"); }\n',
      },
    );
    const { status, runId } = await w.run({ maxIterations: 1 });
    const [{ evidence }] = await w.events(runId, "evidence");
    expect([status, evidence.failures[0]?.message]).toEqual([
      "fail",
      expect.stringContaining("toStringHelper"),
    ]);
    if (program === "gradle")
      expect((await w.cli("diff", runId!)).stdout).toContain("+com.google.guava:guava:21.0=compileClasspath");
  },
);
