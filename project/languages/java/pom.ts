import { XMLParser } from "fast-xml-parser";
import type { TestSettings } from "../../language.ts";

/** An element: its text, or its children by name. */
export type Xml = string | { [name: string]: Xml[] | undefined };

export interface Coordinates {
  group: string;
  artifact: string;
  version: string;
  isForTests: boolean;
}

export const NEW_POM = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>app</groupId>
  <artifactId>app</artifactId>
  <version>0.1.0</version>
  <properties>
    <maven.compiler.release>\${java.specification.version}</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
</project>
`;

const parser = new XMLParser({ parseTagValue: false, isArray: () => true, captureMetaData: true });

export const parseXml = (text: string): Xml => parser.parse(text);

/** The elements at a path such as `project/modules/module`. */
export function under(node: Xml | undefined, path: string): Xml[] {
  let found = node ? [node] : [];
  for (const name of path.split("/"))
    found = found.flatMap((each) => (typeof each === "string" ? [] : (each[name] ?? [])));
  return found;
}

export function textOf(node: Xml | undefined, path: string): string {
  const [first] = under(node, path);
  return typeof first === "string" ? first : "";
}

/** The elements at a path of a POM's project, or of any of its profiles. */
export function inPom(text: string, ...paths: string[]): Xml[] {
  const pom = parseXml(text);
  const parts = [...under(pom, "project"), ...under(pom, "project/profiles/profile")];
  return parts.flatMap((part) => paths.flatMap((path) => under(part, path)));
}

export function modulesOf(text: string): string[] {
  return inPom(text, "modules/module", "subprojects/subproject").filter((name) => typeof name === "string");
}

export function pomTestSettings(text: string): TestSettings {
  const plain = (value: unknown[]): string => (value.length ? JSON.stringify(value) : "");
  const plugins = inPom(text, "build/plugins/plugin", "build/pluginManagement/plugins/plugin");
  const configurationOf = (name: RegExp, ...paths: string[]): Xml[] =>
    plugins
      .filter((plugin) => name.test(textOf(plugin, "artifactId")))
      .flatMap((plugin) => paths.flatMap((path) => under(plugin, path)));
  const properties = inPom(text, "properties")
    .flatMap((each) => Object.entries(each))
    .filter(([name]) =>
      /^(skip\w*|test|(excluded)?groups|argLine|(maven\.test|surefire|failsafe)\.(?!.*version).*)$/i.test(
        name,
      ),
    );
  return {
    fixed: {
      "the test settings": plain([
        ...configurationOf(/^maven-(surefire|failsafe)-plugin$/, "configuration", "executions"),
        ...configurationOf(
          /^maven-compiler-plugin$/,
          "configuration/testExcludes",
          "configuration/testIncludes",
        ),
        ...inPom(text, "build/testSourceDirectory"),
        ...properties.sort(([a], [b]) => a.localeCompare(b)),
      ]),
    },
    kept: Object.fromEntries(modulesOf(text).map((name) => [`the module ${name}`, true])),
  };
}

function startOf(node: Xml | undefined): number {
  return Reflect.get(Object(node), XMLParser.getMetaDataSymbol() as symbol)?.startIndex ?? 0;
}

/** `text` with a dependency added, or moved to its version, and all else as it was. */
export function withDependency(text: string, { group, artifact, version, isForTests }: Coordinates): string {
  const [project] = under(parseXml(text), "project");
  // Comments are blanked, so that a search finds no tag in one.
  const bare = text.replace(/<!--[^]*?-->/g, (comment) => " ".repeat(comment.length));
  const isSame = (it: Xml): boolean =>
    textOf(it, "groupId") === group && textOf(it, "artifactId") === artifact;
  const listed = under(project, "dependencies/dependency");
  const managed = under(project, "dependencyManagement/dependencies/dependency").find(isSame);
  const own = listed.find(isSame);
  const holder = [own, managed].find((it) => textOf(it, "version"));
  const [, property = ""] = /^\$\{(.+)\}$/.exec(textOf(holder, "version")) ?? [];
  const [properties] = under(project, "properties");
  const [node, tag] = textOf(properties, property) ? [properties, property] : [holder, "version"];
  if (holder && textOf(node, tag) !== version) {
    const from = bare.indexOf(`<${tag}>`, startOf(node)) + tag.length + 2;
    const moved = text.slice(0, from) + version + text.slice(bare.indexOf("</", from));
    return own ? moved : withDependency(moved, { group, artifact, version, isForTests });
  }
  if (own && holder) return text;

  const step = /^[ \t]+(?=<)/m.exec(bare.slice(startOf(project)))?.[0] ?? "  ";
  const insert = (at: number, depth: number, lines: string[]): string => {
    const end = text.slice(0, at).trimEnd().length;
    return (
      text.slice(0, end) + lines.map((line) => `\n${step.repeat(depth)}${line}`).join("") + text.slice(end)
    );
  };
  const element = (name: string, lines: string[]): string[] => [
    `<${name}>`,
    ...lines.map((line) => step + line),
    `</${name}>`,
  ];
  const versionLine = `<version>${version}</version>`;
  if (own) return insert(bare.indexOf("</dependency>", startOf(own)), 3, [versionLine]);
  const entry = element("dependency", [
    `<groupId>${group}</groupId>`,
    `<artifactId>${artifact}</artifactId>`,
    ...(holder ? [] : [versionLine]),
    ...(isForTests ? ["<scope>test</scope>"] : []),
  ]);
  if (listed.length) return insert(bare.indexOf("</dependencies>", startOf(listed.at(-1))), 2, entry);
  const empty =
    under(project, "dependencies").length && /\s*<dependencies(\/>|>\s*<\/dependencies>)/.exec(bare);
  if (!empty) return insert(bare.lastIndexOf("</project>"), 1, element("dependencies", entry));
  const without = text.slice(0, empty.index) + text.slice(empty.index + empty[0].length);
  return withDependency(without, { group, artifact, version, isForTests });
}
