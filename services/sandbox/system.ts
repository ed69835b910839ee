import { homedir } from "node:os";
import { IS_MAC } from "../platform.ts";
import { entriesOf, HostView } from "./host-view.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"];
// /etc also holds passwords and keys, so only what programs need is named.
const SETTINGS =
  /^(alternatives|ld\.so\..*|nsswitch\.conf|localtime|timezone|os-release|protocols|services|mime\.types|fonts|java.*|maven|python.*|matplotlibrc|crypto-policies)$/;
const CERTIFICATES = ["/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs"];

/** Not all of /System, which holds the data volume too, nor Homebrew's `var`, which holds its databases. */
function foldersOfMac(view: HostView): string[] {
  const xcodes = ["/var/select/developer_dir", "/var/db/xcode_select_link", process.env.DEVELOPER_DIR ?? []]
    .flat()
    .flatMap((path) => view.follow(path)?.replace(/(?<=\.app)\/.*/, "") ?? []);
  return [
    ...["/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"],
    ...entriesOf("/Library", /^(Apple|Developer|Fonts|Frameworks|Java|Perl|Python|Ruby)$/),
    ...["/Applications/Xcode.app", ...xcodes, "/Library/Preferences/com.apple.dt.Xcode.plist"],
    ...["/var/db/timezone", "/etc/hosts", "/etc/ssl/cert.pem", "/etc/apache2/mime.types"],
    ...entriesOf("/opt/homebrew", /^(s?bin|lib(exec)?|include|share|opt|Cellar|Caskroom|Frameworks)$/),
    ...entriesOf("/opt/homebrew/etc", /^(openssl.*|ca-certificates|fonts|gitconfig)$/),
  ];
}

/** The system's own folders, which every command sees. */
export function systemView(): HostView {
  const view = new HostView();
  const paths = [...SYSTEM, ...entriesOf("/etc", SETTINGS), ...CERTIFICATES];
  for (const path of IS_MAC ? [...paths, ...foldersOfMac(view)] : paths) view.show(path);
  view.follow(homedir());
  return view;
}
