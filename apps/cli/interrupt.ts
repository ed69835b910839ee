import { EXIT_CODES } from "../../state/result.ts";

/** Aborts on the first Ctrl-C or SIGTERM, so that work can stop cleanly. A later Ctrl-C exits at once. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  const onSignal = (): void => {
    firstAt ||= Date.now();
    // npm passes on the signal that the terminal has already sent to us.
    if (Date.now() - firstAt > 1000) process.exit(EXIT_CODES.interrupted);
    controller.abort();
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, onSignal);
  return controller.signal;
}
