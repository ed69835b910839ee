import { readFileSync } from "node:fs";
import { type Coverage, linesOf, type Meter, overwriting, type Shape, statementsIn } from "../../coverage.ts";

/** Before 3.10, these may run with no event. */
const ELIDED = /^(pass|continue|break|\.\.\.)$/;

const SHAPE: Shape = {
  grammar: "python",
  isStatement(node) {
    const { type, firstNamedChild: first, parent } = node;
    if (parent?.type === "lambda") return node.id === parent.lastNamedChild!.id;
    // Docstrings and bare annotations leave no code.
    if (type === "expression_statement")
      return first!.type === "assignment"
        ? !!first!.childForFieldName("right")
        : !first!.type.endsWith("string");
    return /^(?!global|nonlocal)\w+_(statement|definition)$|^(elif|except|case)_clause$/.test(type);
  },
  scopeOf(node) {
    if (node.type === "lambda") return { name: "<lambda>", isIncidental: node.parent!.type !== "assignment" };
    if (!/^(function|class)_definition$/.test(node.type)) return undefined;
    return { name: node.childForFieldName("name")!.text.normalize("NFKC"), isIncidental: false };
  },
};

export const pythonMeter: Meter = {
  takes: (path) => path.endsWith(".py"),
  async start(job) {
    const { files, project, top } = job;
    const texts = files.map((path) => project.text(path));
    job.put("python/sitecustomize.py", readFileSync(new URL("./record_lines.py", import.meta.url)));
    job.put("python/files", [top, ...files].join("\0"));
    return {
      variables: { PYTHONPATH: "$TERCET_OUT/python:" },
      async read(left) {
        const facts = new Set(left("lines-python").join("").split("\n"));
        if (!facts.has("started")) return {};
        const isPartial = facts.has("partial") || job.mentions(overwriting("PYTHONPATH"));
        const coverage: Coverage = {};
        for (const [index, path] of files.entries()) {
          const lines = linesOf(
            await statementsIn(texts[index]!, SHAPE),
            ({ from, to, line, lastLine, scope }) => {
              for (let at = line; at <= lastLine; at++)
                if (facts.has(`${index} ${at} ${scope?.name ?? "<module>"}`)) return true;
              return facts.has("elides") && ELIDED.test(texts[index]!.slice(from, to)) ? undefined : false;
            },
          );
          if (!isPartial || !lines.missed.length) coverage[path] = lines;
        }
        return coverage;
      },
    };
  },
};
