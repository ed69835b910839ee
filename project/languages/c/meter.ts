import { relative, resolve } from "node:path";
import { z } from "zod";
import { type Coverage, linesOf, type Meter, type Shape, statementsIn } from "../../coverage.ts";
import { jsonLines } from "../../runner.ts";
import { grammar } from "./grammar.ts";
import { c } from "./index.ts";

/** A program writes its counts when it exits, which these prevent. */
const ENDS_AT_ONCE =
  /\b(kill|_exit|_Exit|quick_exit|exec[lv]p?e?|\w+_DEATH\w*|(EXPECT|ASSERT)_EXIT) ?\(|\bkill -?[\w$]|\.(kill|terminate)\(/;

/** Takes the compiler's place on the PATH, since makefiles set their own flags. What will not build so is built plainly. */
const COMPILER = `#!/bin/sh
PATH=\${PATH#*/measured/bin:}
{ said=$("\${0##*/}" "$@" --coverage -fno-early-inlining 2>&1 >&3); } 3>&1 && { [ -z "$said" ] || printf '%s\\n' "$said" >&2; exit 0; }
"\${0##*/}" "$@" && echo >>"\${0%/*}/../plain"
`;

/** CMake remembers its compiler, so these builds have a cache of their own. */
const around = (line: string): string => `measured="$XDG_CACHE_HOME/measured"; mkdir -p "$measured/bin"
find "$measured" -name '*.gcda' -delete
for name in cc gcc c++ g++; do
  [ -e "$measured/bin/$name" ] || ! $name --version 2>&1 | grep -q 'Free Software' || install "$TERCET_OUT/compiler" "$measured/bin/$name"
done
(export XDG_CACHE_HOME="$measured" PATH="$measured/bin:$PATH" GCOV_ERROR_FILE="$TERCET_OUT/lines-c-errors"
${line}
); code=$?
[ ! -e "$measured/plain" ] || echo >>"$TERCET_OUT/lines-c-errors"
find "$TERCET_TOP" "$measured" -name '*.gcda' -newer "$TERCET_OUT/compiler" -exec gcov --json-format --stdout {} + >"$TERCET_OUT/lines-c-counts" 2>>"$TERCET_OUT/lines-c-errors"
exit $code`;

const Report = z.object({
  current_working_directory: z.string(),
  files: z.array(
    z.object({ file: z.string(), lines: z.array(z.object({ line_number: z.int(), count: z.number() })) }),
  ),
});

const SHAPE: Shape = {
  grammar: grammar.name,
  isStatement(node) {
    if (!/^(?!compound|case|labeled)\w+_statement$|^(declaration|for_range_loop)$/.test(node.type))
      return false;
    let owner = node.parent;
    while (owner && owner.type !== "function_definition") owner = owner.parent;
    // What the compiler may have run leaves no count.
    return !!owner && !owner.children.some((child) => /^const(expr|eval)$/.test(child!.text));
  },
  scopeOf: ({ type }) => (type === "function_definition" ? { name: "", isIncidental: false } : undefined),
};

export const cMeter: Meter = {
  takes: (path) => !!c.grammar(path),
  buildsApart: true,
  async start(job) {
    const { project, top } = job;
    // Another language's linker would not bring the library that counts.
    if (!job.mentions(/\b(ctest|g?make|meson)\b/) || job.mentions(/\b(go|cargo|node-gyp|pip|rustc) /))
      return undefined;
    job.put("compiler", COMPILER);
    return {
      variables: {},
      around,
      async read(left) {
        const reports = z.array(Report).parse(jsonLines(left("lines-c-counts").map(String)));
        if (!reports.length) return {};
        const isPartial =
          left("lines-c-errors").some((errors) => errors.length) ||
          project.files.some((path) => /test/i.test(path) && ENDS_AT_ONCE.test(project.text(path)));
        const counts = Map.groupBy(
          reports.flatMap(({ current_working_directory: dir, files }) =>
            files.map(({ file, lines }) => ({ path: relative(top, resolve(dir, file)), lines })),
          ),
          ({ path }) => path,
        );
        const coverage: Coverage = {};
        for (const path of job.files) {
          const own = counts.get(path)?.flatMap(({ lines }) => lines) ?? [];
          const [code, ran] = [own, own.filter(({ count }) => count > 0)].map(
            (lines) => new Set(lines.map((line) => line.line_number)),
          );
          const lines = linesOf(await statementsIn(project.text(path), SHAPE), ({ line, lastLine }) => {
            const span = Array.from({ length: lastLine - line + 1 }, (_, at) => line + at);
            return span.some((at) => code!.has(at)) ? span.some((at) => ran!.has(at)) : undefined;
          });
          if (!isPartial || !lines.missed.length) coverage[path] = lines;
        }
        return coverage;
      },
    };
  },
};
