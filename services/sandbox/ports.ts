import { once } from "node:events";
import { open } from "node:fs/promises";
import { connect, createServer } from "node:net";

/** Makes a socket in `folder` for each port, which leads to that port of the host's loopback and nowhere else. */
export async function forwardPorts(folder: string, ports: number[]): Promise<AsyncDisposable> {
  const stack = new AsyncDisposableStack();
  // A socket's path may have about 100 bytes, so the folder is named by its descriptor.
  const { fd } = stack.use(await open(folder));
  for (const port of new Set(ports)) {
    const server = createServer({ allowHalfOpen: true }, (inner) => {
      const outer = connect({ port, host: "localhost", allowHalfOpen: true });
      inner.on("error", () => outer.destroy()).pipe(outer);
      outer.on("error", () => inner.destroy()).pipe(inner);
      stack.defer(() => void [inner, outer].map((socket) => socket.destroy()));
    });
    await once(server.listen(`/proc/self/fd/${fd}/port-${port}`), "listening");
    stack.defer(() => void server.close());
  }
  return stack;
}
