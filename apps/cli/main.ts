// An agent waits for the hook in every turn, so that goes round the command line's parser until it has a change to judge.
const [first, second, ...rest] = process.argv.slice(2);
if (first === "hook" && second === "run" && !rest.includes("--help")) {
  const { runHook } = await import("../hook/hook.ts");
  await runHook(async () => (await import("./program.ts")).hookFlags(rest));
} else await (await import("./program.ts")).main();

export {};
