import { execFileSync } from "node:child_process";

/** The command-line tests run the bundle, as users do. */
export default function build() {
  execFileSync(process.execPath, ["build.mjs", "--no-types"], { stdio: "inherit" });
}
