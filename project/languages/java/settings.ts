import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { parseXml, textOf, under, type Xml } from "./pom.ts";

const CENTRAL = "https://repo.maven.apache.org/maven2";
const PLUGIN_PORTAL = "https://plugins.gradle.org/m2";

export interface Upstream {
  url: string;
  /** They hold the user's credentials. */
  headers: Record<string, string>;
}

export const gradleHome = (): string => process.env.GRADLE_USER_HOME ?? join(homedir(), ".gradle");

/** The settings file that comes with the Maven on the PATH. Users edit it too. */
export function globalSettings(): string[] {
  const programs = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "mvn"));
  const program = programs.find((path) => isAbsolute(path) && existsSync(path));
  return program ? [join(realpathSync(program), "../../conf/settings.xml")].filter(existsSync) : [];
}

function readSettings(): Xml {
  const files = [join(homedir(), ".m2/settings.xml"), ...globalSettings()].filter(existsSync);
  const texts = files.map((path) => readFileSync(path, "utf8"));
  // Maven itself says what is wrong with a file that does not parse.
  const parsed = texts.flatMap((text) => {
    try {
      return under(parseXml(text), "settings");
    } catch {
      return [];
    }
  });
  return { all: parsed };
}

function valueOf(node: Xml | undefined, path: string): string {
  return textOf(node, path)
    .replaceAll("${user.home}", homedir())
    .replace(/\$\{env\.(\w+)\}/g, (_, name: string) => process.env[name] ?? "");
}

export function localRepository(): string {
  return valueOf(readSettings(), "all/localRepository") || join(homedir(), ".m2/repository");
}

/** The repositories that the user's settings name, in order, or else the tools' own. A project has no say in them. */
export function upstreams(isForPlugins: boolean): Upstream[] {
  const settings = readSettings();
  const mirrors = under(settings, "all/mirrors/mirror").filter((each) => textOf(each, "blocked") !== "true");
  const mirrorOf = (id: string): Xml | undefined => {
    const lists = mirrors.map((mirror) => textOf(mirror, "mirrorOf").split(/\s*,\s*/));
    const isCovered = (list: string[]): boolean =>
      !list.includes(`!${id}`) && [id, "*", "external:*"].some((name) => list.includes(name));
    return mirrors[lists.findIndex((list) => list.join() === id)] ?? mirrors[lists.findIndex(isCovered)];
  };
  const active = under(settings, "all/activeProfiles/activeProfile");
  const own = under(settings, "all/profiles/profile")
    .filter((it) => active.includes(textOf(it, "id")) || textOf(it, "activation/activeByDefault") === "true")
    .flatMap((profile) =>
      ["repositories/repository", "pluginRepositories/pluginRepository"].flatMap((at) => under(profile, at)),
    );
  const defaults = Object.entries({ central: CENTRAL, ...(isForPlugins && { gradle: PLUGIN_PORTAL }) })
    .filter(([id]) => !own.some((repository) => textOf(repository, "id") === id))
    .map(([id, url]): Xml => ({ id: [id], url: [url] }));
  const mirrored = [...own, ...defaults].map((it) => mirrorOf(textOf(it, "id")) ?? it);

  return [...new Set([...mirrored, ...mirrors])].flatMap((repository) => {
    const url = URL.parse(valueOf(repository, "url"));
    if (!url) return [];
    const server = under(settings, "all/servers/server").find(
      (each) => textOf(each, "id") === textOf(repository, "id"),
    );
    const login = url.username
      ? decodeURIComponent(`${url.username}:${url.password}`)
      : `${valueOf(server, "username")}:${valueOf(server, "password")}`;
    const headers = Object.fromEntries([
      ...(login === ":" ? [] : [["Authorization", `Basic ${Buffer.from(login).toString("base64")}`]]),
      ...under(server, "configuration/httpHeaders/property").map((header) => [
        valueOf(header, "name"),
        valueOf(header, "value"),
      ]),
    ]);
    url.username = url.password = "";
    return { url: url.href.replace(/\/$/, ""), headers };
  });
}
