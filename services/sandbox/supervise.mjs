// Usage: supervise.mjs '{"services":[…],"ports":[…]}' PROGRAM ARG... Runs in the sandbox, and ends with the program.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const [setUp, program, ...args] = process.argv.slice(2);
const { services, ports } = JSON.parse(setUp);
const PATIENCE_MS = 60_000;
/** A killed run's server may need this long to go. */
const HANDOVER_MS = 3000;

async function answers(port) {
  const socket = connect(port, "localhost");
  const isOpen = await once(socket, "connect").then(Boolean, () => false);
  socket.destroy();
  return isOpen;
}

async function start({ start: line, port }) {
  let printed = "";
  const giveUp = (why) => {
    console.log(`${printed}\nThe service "${line}" did not start: ${why}.`);
    process.exit(127);
  };
  // Otherwise the tests would use, and perhaps empty, the server that is already there.
  for (const until = Date.now() + HANDOVER_MS; await answers(port); await sleep(50))
    if (Date.now() > until) giveUp(`port ${port} is taken`);
  // The warden knows a server by this file, which stays open in it. In a group of its own, it gets to tidy up.
  const held = openSync(import.meta.filename);
  const service = spawn("/bin/sh", ["-c", `ulimit -c 0; ${line}`], {
    stdio: ["ignore", "pipe", "pipe", held],
    detached: true,
  });
  closeSync(held);
  for (const pipe of [service.stdout, service.stderr])
    pipe.on("data", (text) => (printed = (printed + text).slice(-2000)));
  for (const until = Date.now() + PATIENCE_MS; !(await answers(port)); await sleep(50)) {
    if (service.exitCode) giveUp(`exit code ${service.exitCode}`);
    if (service.signalCode) giveUp(`it was ended by ${service.signalCode}`);
    if (Date.now() > until) giveUp(`nothing listens on port ${port}`);
  }
}

for (const port of ports) {
  const server = createServer({ allowHalfOpen: true }, (inner) => {
    const outer = connect({ path: `${import.meta.dirname}/port-${port}`, allowHalfOpen: true });
    inner.on("error", () => outer.destroy()).pipe(outer);
    outer.on("error", () => inner.destroy()).pipe(inner);
  });
  await once(server.listen(port), "listening");
}
for (const service of services) await start(service);
const [code] = await once(spawn(program, args, { stdio: "inherit" }), "exit");
process.exit(code ?? 1);
