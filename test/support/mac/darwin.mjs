import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

os.type = () => "Darwin";
syncBuiltinESMExports();
