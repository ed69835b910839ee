import { BlockList, isIP } from "node:net";
import { TercetError } from "../../state/errors.ts";
import { type Layer, valueOf } from "../environment.ts";

const LOOPBACK = "localhost,127.0.0.0/8,::1,0.0.0.0";

/** Whether an entry of NO_PROXY covers a URL. Unlike Node, and like curl, it takes subdomains and address ranges. */
function covers(entry: string, { hostname, port, protocol }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, "");
  const [, address = "", bits] = /^\[?(.*?)\]?(?:\/(\d+))?$/.exec(entry) ?? [];
  if (isIP(address) && isIP(host)) {
    const [range, isSix] = [new BlockList(), isIP(address) === 6];
    range.addSubnet(address, Math.min(Number(bits ?? 128), isSix ? 128 : 32), isSix ? "ipv6" : "ipv4");
    return range.check(host, isIP(host) === 6 ? "ipv6" : "ipv4");
  }
  const names = [`.${hostname}`, `.${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
  return entry === "*" || names.some((name) => name.endsWith(entry.replace(/^\*?\.?/, ".")));
}

/** The proxy that the usual variables give for a URL. */
export function proxyFor(url: URL, layers: Layer[]): string | undefined {
  const read = (name: string): string | undefined =>
    valueOf(layers, name.toLowerCase()) ?? valueOf(layers, name);
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  // ALL_PROXY is often a SOCKS proxy that is meant for other programs.
  const given = read(name) ?? read("ALL_PROXY")?.match(/^https?:.*/)?.[0];
  const direct = `${LOOPBACK},${read("NO_PROXY") ?? ""}`.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (!given || direct.some((entry) => covers(entry, url))) return undefined;
  const proxy = URL.parse(given.includes("://") ? given : `http://${given}`);
  if (proxy && /^https?:$/.test(proxy.protocol)) return proxy.href;
  const remedy = `Set it to an http:// or https:// address, or add ${url.hostname} to NO_PROXY.`;
  throw new TercetError("settings", `${name} is not the address of an HTTP proxy`, remedy);
}
