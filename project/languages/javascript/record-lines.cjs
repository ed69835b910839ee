// Node loads this first in every process and thread. It logs V8's counters for the scripts that hold a measured file.
const children = require("node:child_process");
const {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  writeFileSync,
} = require("node:fs");
const { basename, dirname, join, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { getCallSites } = require("node:util");
const threads = require("node:worker_threads");

const { env, pid } = process;
const { parse, stringify } = JSON;
const kill = process.kill.bind(process);
const logOf = (processId, threadId) => join(__dirname, `lines-node-${processId}-${threadId}`);
const note = (fact) => appendFileSync(logOf(pid, threads.threadId), `${stringify(fact)}\n`);
const statOf = (path) => statSync(path, { throwIfNoEntry: false });
/** How this file is named to a child that was not meant to have it. */
const LENT = `-r ${stringify(__filename)} `;
/** Programs that run JavaScript out of sight. */
const OTHER_ENGINE = /chrom(e|ium)|firefox|webkit|electron|cypress|(^|\/)(bun|deno)$/i;
/** Tools keep what they build from the project in folders such as node_modules/.vite-temp. */
const PACKAGE = /\/node_modules\/[^.]/;
/** The measured scripts by V8's id, each with the name of its record. */
const scripts = new Map();
let session, top, files, post, isCounting;

/** Nothing that goes wrong here may reach a test. */
function safely(action) {
  try {
    return action();
  } catch {
    try {
      note({ isPartial: true });
    } catch {}
  }
}

/** A session in its own thread answers at once. */
function ask(method, params) {
  let answer;
  post.call(session, method, params, (error, result) => (answer = error ?? result));
  if (answer instanceof Error) throw answer;
  return answer;
}

/** Runs `action` first whenever that method is called. It may change the arguments. */
function before(owner, method, action) {
  owner[method] = new Proxy(owner[method], {
    apply: (original, self, args) => (safely(() => action(args, self)), Reflect.apply(original, self, args)),
    construct: (original, args, target) => (
      safely(() => action(args)),
      Reflect.construct(original, args, target)
    ),
  });
}

const pathOf = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url);
const isBuilt = (path) => statOf(path)?.mtimeMs > statOf(__filename).mtimeMs;

function mapOf(path, url) {
  if (url.startsWith("data:")) return [parse(Buffer.from(url.slice(url.indexOf(",") + 1), "base64")), path];
  const file = resolve(dirname(path), decodeURI(url));
  return url && existsSync(file) ? [parse(readFileSync(file, "utf8")), file] : [];
}

function startCounting() {
  isCounting ||= ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
}

/** Tells which measured files a script holds: by its source map, by its path, or by its text. */
function onScript({ scriptId, url, length, sourceMapURL = "" }) {
  if (url.startsWith("node:") || PACKAGE.test(url) || url.includes(__dirname)) return;
  const path = pathOf(url);
  const [map, mapPath] = mapOf(path, sourceMapURL);
  const origins = map?.sources.map((source) =>
    resolve(dirname(mapPath), map.sourceRoot ?? "", pathOf(source ?? "")),
  ) ?? [path];
  const wasCounting = isCounting;
  if (path.startsWith("/") && !/[./]config\.|rc\.\w+$/.test(basename(path))) startCounting();
  let source;
  const sourceOf = () => (source ??= ask("Debugger.getScriptSource", { scriptId }).scriptSource);
  const held = origins.flatMap((origin, at) => {
    const content = map?.sourcesContent?.[at]?.replace(/^\uFEFF/, "");
    const isOriginal = origin.startsWith(`${top}/`) && existsSync(origin) && !isBuilt(origin);
    const file = files.findIndex(({ path: own, text }) =>
      isOriginal
        ? origin === join(top, own)
        : map
          ? content === text
          : text && length >= text.length && sourceOf().includes(text),
    );
    // A build from before this job may be of another version.
    const isCurrent = content ? content === files[file]?.text : !map || origin === path || isBuilt(path);
    if (file >= 0) return isCurrent && wasCounting ? { file, at } : (note({ unsure: file }), []);
    if (isOriginal) noteOnce("hasStarted");
    else if (!origin.includes("/node_modules/") && isBuilt(origin))
      noteOnce(origin.startsWith(`${top}/`) ? "isPartial" : "hasStrays");
    return [];
  });
  if (!held.length) return;
  const record = stringify({ held, source: sourceOf(), mappings: map?.mappings });
  const name = `script-${require("node:crypto").createHash("sha1").update(record).digest("hex")}`;
  if (!existsSync(join(__dirname, name))) writeFileSync(join(__dirname, name), record);
  if (!scripts.size) listen();
  scripts.set(scriptId, name);
  note({ loaded: name });
}

const noted = new Set();
const noteOnce = (flag) => noted.has(flag) || (noted.add(flag), note({ [flag]: true }));

function keep({ result }) {
  const counted = result.filter(({ scriptId }) => scripts.has(scriptId));
  if (scripts.size)
    note({ counts: counted.map(({ scriptId, functions }) => [scripts.get(scriptId), functions]) });
}

/** Reading the counters resets them, so under c8 or Node's own coverage they are read from the report that those get. */
const sharedFolder = env.NODE_V8_COVERAGE && resolve(env.NODE_V8_COVERAGE);
function flush() {
  if (!scripts.size) return;
  if (!sharedFolder) return keep(ask("Profiler.takePreciseCoverage"));
  require("node:v8").takeCoverage();
  const own = new RegExp(`^coverage-${pid}-\\d+-${threads.threadId}\\.json$`);
  const report = readdirSync(sharedFolder)
    .filter((name) => own.test(name))
    .sort()
    .at(-1);
  keep(parse(readFileSync(join(sharedFolder, report), "utf8")));
}

/** A parent asks for the counters before it ends this. The signal is one that nothing uses, and that does no harm. */
function listen() {
  if (threads.isMainThread) return process.on("SIGURG", () => safely(flush));
  const channel = new threads.BroadcastChannel(logOf(pid, threads.threadId));
  channel.onmessage = () => safely(flush);
  channel.unref();
}

function collect(log, request) {
  const size = statOf(log)?.size;
  if (!size || !readFileSync(log, "utf8").includes('{"loaded"')) return;
  request();
  const pause = new Int32Array(new SharedArrayBuffer(4));
  for (let turns = 0; turns < 200 && statOf(log).size === size; turns++) Atomics.wait(pause, 0, 0, 5);
}

function collectFrom(target, signal) {
  if (signal === 0 || !target || Math.abs(target) === pid) return signal === 0 || flush();
  // It throws if the process is gone.
  try {
    collect(logOf(Math.abs(target), 0), () => kill(target, "SIGURG"));
  } catch {}
}

/** The variables that a child needs beyond those that it is given. */
function lend(words, options = "") {
  if (OTHER_ENGINE.test(words[0])) noteOnce("isPartial");
  const isForNothing = options.includes(basename(__filename)) || String(words.at(-1)).endsWith("env");
  return isForNothing ? undefined : { NODE_OPTIONS: LENT + options };
}

function followChildren() {
  before(children.ChildProcess.prototype, "spawn", ([{ args, envPairs }]) => {
    const at = envPairs.findIndex((pair) => pair.startsWith("NODE_OPTIONS="));
    const lent = lend(args, envPairs[at]?.replace(/^\w+=/, ""));
    if (lent) envPairs[at < 0 ? envPairs.length : at] = `NODE_OPTIONS=${lent.NODE_OPTIONS}`;
  });
  const lendIn = (args) => {
    const at = Array.isArray(args[1]) || (args.length > 2 && !args[1]) ? 2 : 1;
    const given = args[at]?.env ?? process.env;
    const lent = given !== threads.SHARE_ENV && lend(args.slice(0, at).flat(), given.NODE_OPTIONS);
    if (lent) args[at] = { ...args[at], env: { ...given, ...lent } };
  };
  for (const method of ["spawnSync", "execSync", "execFileSync"]) before(children, method, lendIn);
  before(threads, "Worker", lendIn);
  before(
    children.ChildProcess.prototype,
    "kill",
    ([signal], child) => child.pid && collectFrom(child.pid, signal),
  );
  before(process, "kill", ([target, signal]) => collectFrom(target, signal));
  before(threads.Worker.prototype, "terminate", (_, { threadId }) => {
    const channel = new threads.BroadcastChannel(logOf(pid, threadId));
    collect(channel.name, () => channel.postMessage(0));
    channel.close();
  });
  require("node:module").syncBuiltinESMExports();
}

/** Jest and Vitest may use the same counters. What they read is noted too, and they cannot switch them off. */
function shareCounters(Session) {
  Session.prototype.post = function (method, ...rest) {
    if (method === "Profiler.startPreciseCoverage") safely(flush);
    if (method === "Profiler.stopPreciseCoverage") method = "Profiler.enable";
    const done = rest.at(-1);
    if (method === "Profiler.takePreciseCoverage" && typeof done === "function")
      rest[rest.length - 1] = (error, taken) => (safely(() => keep(taken)), done(error, taken));
    return post.call(this, method, ...rest);
  };
}

safely(() => {
  if (env.NODE_OPTIONS?.startsWith(LENT)) {
    env.NODE_OPTIONS = env.NODE_OPTIONS.slice(LENT.length);
    if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
  }
  ({ top, files } = parse(readFileSync(join(__dirname, "measured.json"), "utf8")));
  followChildren();
  const inspector = require("node:inspector");
  const { Session, url } = inspector;
  // Vitest puts source maps in its scripts only for a debugger.
  inspector.url = () => url() ?? (getCallSites(2)[1].scriptName.includes("/vitest/dist/") ? "" : undefined);
  // oxlint-disable-next-line typescript/unbound-method
  post = Session.prototype.post;
  session = new Session();
  try {
    session.connect();
  } catch (error) {
    // Node's test runner has no inspector, and leaves the tests to its children.
    if (process.execArgv.includes("--test")) return;
    throw error;
  }
  ask("Profiler.enable");
  // Counting nearly doubles a compiler's time, so in a tool it waits for the project's first script.
  const [, main = ""] = process.argv;
  if (!existsSync(main) || !PACKAGE.test(realpathSync(main))) startCounting();
  ask("Debugger.enable", { maxScriptsCacheSize: 0 });
  ask("Debugger.setSkipAllPauses", { skip: true });
  session.on("Debugger.scriptParsed", ({ params }) => safely(() => onScript(params)));
  shareCounters(Session);
  // As a listener, this would come before those of the code under test.
  // oxlint-disable-next-line typescript/unbound-method
  const emit = process.emit;
  process.emit = function (event, ...rest) {
    try {
      return emit.call(this, event, ...rest);
    } finally {
      if (event === "exit") safely(flush);
    }
  };
});
