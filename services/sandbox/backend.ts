export interface Mount {
  source: string;
  target: string;
  /** "overlay" can be written to, but the writes vanish and the source stays as it is. */
  access: "read" | "write" | "overlay";
}

/** All that a command can see. Nothing else of the host exists inside. */
export interface Cell {
  mounts: Mount[];
  cwd: string;
  network: boolean;
  /** An empty folder on the host for the backend's own use. */
  scratch: string;
}

export interface Backend {
  name: string;
  /** The command line that runs `argv` inside the cell. */
  wrap(cell: Cell, argv: string[]): string[];
}
