"""Python starts this as sitecustomize. It notes each line of the measured files when it first runs, so a kill loses none.

It imports nothing that tests could notice, and holds on to the functions that they may replace.
"""
import os
import sys
from posix import close, getcwd, open as open_file, stat, write

import _posixsubprocess

HERE = os.path.dirname(os.path.normpath(__file__))
LOG = os.path.dirname(HERE) + "/lines-python"
# How this folder is spelled for a child that was not meant to have it.
LENT = HERE + "/."
with open(HERE + "/files", "rb") as listing:
    TOP, *FILES = os.fsdecode(listing.read()).split("\0")
noted = set()
indexes = {}


def note(fact):
    if fact not in noted:
        try:
            log = open_file(LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            write(log, (fact + "\n").encode())
            close(log)
            noted.add(fact)
        except OSError:
            pass


def is_same(loaded, path, read=open):
    """Whether Python loaded this file of the project, or an installed copy of it."""
    own = TOP + "/" + path
    try:
        if stat(loaded)[1:3] == stat(own)[1:3]:
            return True
        if "-packages/" not in loaded and loaded.startswith(TOP + "/"):
            return False
        with read(loaded, "rb") as one, read(own, "rb") as other:
            return one.read() == other.read()
    except (OSError, ValueError):
        return False


def index_of(loaded):
    if loaded not in indexes:
        name = loaded.rpartition("/")[2]
        whole = loaded if loaded.startswith(("/", "<")) else getcwd() + "/" + loaded
        if whole.startswith(TOP + "/") and "-packages/" not in whole and "/bin/" not in whole[len(TOP) :]:
            note("started")
        same = (at for at, path in enumerate(FILES) if path.rpartition("/")[2] == name and is_same(whole, path))
        indexes[loaded] = next(same, None)
    return indexes[loaded]


def on_line(code, line):
    note("%d %d %s" % (indexes[code.co_filename], line or 0, code.co_name))


def monitor(monitoring):
    tool, events, done = 4, monitoring.events, monitoring.DISABLE

    def on_start(code, _):
        if index_of(code.co_filename) is not None:
            note("started")
            monitoring.set_local_events(tool, code, events.LINE)
        return done

    monitoring.use_tool_id(tool, "tercet")
    monitoring.register_callback(tool, events.PY_START, on_start)
    monitoring.register_callback(tool, events.LINE, lambda code, line: on_line(code, line) or done)
    monitoring.set_events(tool, events.PY_START)


def trace():
    """Before Python 3.12 there is one tracer at a time, and the project's own may take the place of this one."""
    import atexit
    import threading

    class Tracers(dict):
        """For each file, a function that is told of its lines, if it is measured."""

        def __missing__(self, loaded):
            return self.setdefault(loaded, None if index_of(loaded) is None else tracer())

    def tracer():
        seen = set()

        def on_event(frame, event, _):
            if event == "line" and (frame.f_lineno, frame.f_code.co_name) not in seen:
                seen.add((frame.f_lineno, frame.f_code.co_name))
                on_line(frame.f_code, frame.f_lineno)
            return on_event

        return on_event

    def on_call(frame, _event, _, tracers=Tracers()):
        return tracers[frame.f_code.co_filename]

    # An audit hook would see a tracer in C too, but it runs whenever a frame's code is read, and so for every call.
    def replace(function, settrace=sys.settrace):
        if function is not on_call:
            note("partial")
        settrace(function)

    if sys.version_info < (3, 10):
        note("elides")
    if any(name.startswith(("COV_CORE_", "COVERAGE_PROCESS_")) for name in os.environ):
        note("partial")
    threading.settrace(on_call)
    sys.settrace(on_call)
    sys.settrace = replace
    atexit.register(lambda: sys.gettrace() is on_call or note("partial"))


def lend(argv, env):
    """The environment for a child, with this folder on its path."""
    words = [os.fsdecode(word) for word in argv or [""]]
    flags = words[1:3] if "python" in words[0] else []
    if any(flag[:1] == "-" and set(flag[1:]) <= set("BEIOSbcmsu") and set(flag) & set("EIS") for flag in flags):
        note("partial")
    given = {os.fsencode(name): os.fsencode(value) for name, value in (os.environb if env is None else env).items()}
    path = given.get(b"PYTHONPATH")
    if os.fsencode(HERE) in (path or b"") or words[-1].endswith("env"):
        return env
    given[b"PYTHONPATH"] = os.fsencode(LENT) + (b":" + path if path else b"")
    return given


def follow_children(fork_exec=_posixsubprocess.fork_exec, posix_spawn=os.posix_spawn):
    def fork_and_lend(*args):
        env = lend(args[0], None if args[5] is None else dict(pair.split(b"=", 1) for pair in args[5]))
        return fork_exec(*args[:5], env and [b"=".join(pair) for pair in env.items()] or args[5], *args[6:])

    _posixsubprocess.fork_exec = fork_and_lend
    os.posix_spawn = lambda path, argv, env, **options: posix_spawn(path, argv, lend(argv, env), **options)


try:
    follow_children()
    monitor(sys.monitoring) if hasattr(sys, "monitoring") else trace()
except Exception:
    note("partial")

first, _, rest = os.environ.get("PYTHONPATH", "").partition(":")
if first == LENT:
    os.environ["PYTHONPATH"] = rest
    if not rest:
        del os.environ["PYTHONPATH"]
sys.path[:] = [path for path in sys.path if os.path.normpath(path) != HERE]
# The one that this hides, if there is any. Python expects the error if there is none.
del sys.modules["sitecustomize"]
import sitecustomize  # noqa: E402, F401
