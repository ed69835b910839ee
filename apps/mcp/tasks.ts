import { resolve } from "node:path";
import { type Graph, resumeGraph } from "../../runtime/drive.ts";
import { createRun, type Host, withModel } from "../../runtime/open-run.ts";
import type { StoredRun } from "../../services/store/store.ts";
import { isInside } from "../../services/workspace/paths.ts";
import { realPath } from "../../services/workspace/places.ts";
import { TercetError } from "../../state/errors.ts";
import type { RunRequest } from "../../state/options.ts";
import type { RunResult } from "../../state/result.ts";
import { Narrator } from "../cli/progress.ts";

export interface Task {
  stop: AbortController;
  ended: Promise<RunResult>;
  /** The latest lines of progress. */
  lines: string[];
  watchers: Set<(line: string) => void>;
}

/** The runs that a client has handed over. They go on between its calls, and only inside `roots`. */
export class Tasks {
  readonly running = new Map<string, Task>();
  private readonly host: Host;
  private readonly roots: string[];

  constructor(host: Host, roots: string[]) {
    this.host = host;
    this.roots = roots;
  }

  private allowed(given: string): string {
    const dir = realPath(resolve(this.roots[0] ?? "", given));
    if (this.roots.some((root) => isInside(root, dir))) return dir;
    throw new TercetError(
      "input",
      "That is outside the folders that this server was started for",
      `It works in: ${this.roots.join(", ")}`,
    );
  }

  async stored(id: string): Promise<StoredRun> {
    const run = await this.host.store.get(id);
    this.allowed(run.spec.dir);
    return run;
  }

  async start(graph: Graph, request: RunRequest): Promise<string> {
    const { host } = this;
    const name = graph.name ?? "custom";
    const id = await createRun(host, name, {
      ...(await withModel(host, name, request)),
      dir: this.allowed(request.dir ?? "."),
      deliver: false,
    });
    const [stop, narrator, lines, watchers] = [
      new AbortController(),
      new Narrator(),
      [] as string[],
      new Set<(line: string) => void>(),
    ];
    const ended = resumeGraph(graph, id, {
      host,
      signal: stop.signal,
      onEvent(event) {
        const line = narrator.describe(event)?.[0].trim().slice(0, 300);
        if (!line) return;
        if (lines.push(line) > 8) lines.shift();
        for (const watcher of watchers) watcher(line);
      },
    }).finally(() => this.running.delete(id));
    this.running.set(id, { stop, ended, lines, watchers });
    return id;
  }

  async cancel(id: string): Promise<void> {
    const task = this.running.get(id);
    task?.stop.abort();
    await task?.ended;
  }
}
