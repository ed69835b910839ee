import { join } from "node:path";
import {
  type Coverage,
  linesOf,
  type Meter,
  overwriting,
  type Shape,
  type Statement,
  statementsIn,
} from "../../coverage.ts";
import { splice, withTree } from "../../syntax.ts";

/** A build that would drop the overlay, or is for a system that may have no mmap. `go test -cover` ignores overlays. */
const UNFIT = /\s--?(cover(mode|pkg|profile)?|overlay)\b|\bGOOS=/;

const SHAPE: Shape = {
  grammar: "go",
  isStatement({ type, parent, lastNamedChild: last }) {
    // A loop must follow its label at once.
    const isLoop = (name: string = ""): boolean => /^(for|select|\w+_switch)_statement$/.test(name);
    if (type === "labeled_statement") return isLoop(last?.type);
    if (!/^(?!empty)\w+_statement$|^(short_)?var_declaration$/.test(type)) return false;
    return parent!.type === "statement_list" || (parent!.type === "labeled_statement" && !isLoop(type));
  },
  scopeOf: ({ type, parent }, outer) =>
    /^(func_literal|(function|method)_declaration)$/.test(type)
      ? { name: "", isIncidental: !!outer && parent!.type === "argument_list" }
      : undefined,
};

/** Each statement sets a byte of `log`, which is mapped into memory. Messages keep the file's own name and positions. */
async function withCounters(
  text: string,
  statements: Statement[],
  path: string,
  log: string,
  name: string,
): Promise<string | undefined> {
  const end = await withTree(
    "go",
    text,
    (root) => !root.hasError && root.descendantsOfType("package_clause")[0]?.endIndex,
  );
  if (!end) return undefined;
  const insert = (at: number, code: string): { from: number; to: number; text: string } => {
    const lines = text.slice(0, at).split("\n");
    return {
      from: at,
      to: at,
      text: `${code}/*line ${path}:${lines.length}:${Buffer.byteLength(lines.at(-1)!) + 1}*/`,
    };
  };
  const size = statements.length + 1;
  // The first array takes what runs before the file is mapped. No builtin is named, since a package may hide it.
  return `${splice(text, [insert(end, `; import (${name}_os "syscall"; ${name}_raw "unsafe")`), ...statements.map(({ from }, at) => insert(from, `${name}[${at + 1}] = 1;`))])}
var ${name} = &[${size}]uint8{1}
var _ = func() uint8 {
	file, _ := ${name}_os.Open(${JSON.stringify(log)}, ${name}_os.O_RDWR, 0)
	defer ${name}_os.Close(file)
	shared, _ := ${name}_os.Mmap(file, 0, ${size}, ${name}_os.PROT_READ|${name}_os.PROT_WRITE, ${name}_os.MAP_SHARED)
	for range shared {
		for at, ran := range ${name} {
			if ran > 0 {
				shared[at] = 1
			}
		}
		${name} = (*[${size}]uint8)(${name}_raw.Pointer(&shared[0]))
		break
	}
	return 0
}()
`;
}

/**
 * Go's own `-cover` counts a whole block once it is entered, loses a killed server's counts, and makes a program
 * with a cleared environment print a warning. So the counters go in by an overlay, and the tree stays as it is.
 */
export const goMeter: Meter = {
  takes: (path) => path.endsWith(".go"),
  async start(job) {
    if (job.mentions(UNFIT)) return undefined;
    const files: { path: string; statements: Statement[]; log: string }[] = [];
    const Replace: Record<string, string> = {};
    for (const [index, path] of job.files.entries()) {
      const [text, log, whole] = [job.project.text(path), `lines-go-${index}.log`, join(job.top, path)];
      const statements = await statementsIn(text, SHAPE);
      const counted = await withCounters(text, statements, whole, join(job.out, log), `_tercet${index}`);
      if (!counted || !statements.length) continue;
      job.put(`go/${index}.go`, counted);
      job.put(log, Buffer.alloc(statements.length + 1));
      Replace[whole] = join(job.out, `go/${index}.go`);
      files.push({ path, statements, log });
    }
    job.put("go/overlay.json", JSON.stringify({ Replace }));
    // A result from Go's cache would run nothing.
    const flags = "'-overlay=$TERCET_OUT/go/overlay.json' -count=1 ";
    return {
      variables: { GOFLAGS: flags },
      around: (line) => `export GOFLAGS="${flags}$(go env GOFLAGS 2>/dev/null)"\n${line}`,
      async read(left) {
        const hasStarted = left("lines-go-").some((bytes) => bytes[0]) || job.mentions(/\bgo test\b/);
        const isPartial = !hasStarted || job.mentions(overwriting("GOFLAGS"));
        const coverage: Coverage = {};
        for (const { path, statements, log } of files) {
          const [bytes] = left(log);
          const ran = new Set(statements.filter((_, at) => bytes![at + 1]));
          const lines = linesOf(statements, (statement) => ran.has(statement));
          if (!isPartial || !lines.missed.length) coverage[path] = lines;
        }
        return coverage;
      },
    };
  },
};
