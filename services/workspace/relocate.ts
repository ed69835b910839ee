/** Folders, each with the place that stands for it. */
export type Moves = [from: string, to: string][];

/** Gives `text` with each path that starts in one of these folders moved. The longest folder that fits counts. */
export function relocate(text: string, moves: Moves): string {
  if (!moves.length) return text;
  const places = new Map(moves);
  const folders = [...places.keys()]
    .sort((a, b) => b.length - a.length)
    .map((folder) => RegExp.escape(folder));
  // Only the start of a path: in `"$PWD"/app`, `./app` and `http://host/app` it is not the folder /app.
  const start = String.raw`(?<=(?:^|[\s=:,;&>!([])["']?(?:-[IL])?|file://)`;
  const pattern = new RegExp(String.raw`${start}(?:${folders.join("|")})(?![\w.@+\x2d\x80-\uffff])`, "g");
  return text.replace(pattern, (folder) => places.get(folder)!);
}
