"""Python starts this as sitecustomize in a copy that stands on its own.

An environment outside the project may have the project installed as editable. This leads it into the copy instead.
"""
import os
import sys

HERE = os.path.dirname(os.path.normpath(__file__))
WORDS = os.environ.get("TERCET_MOVES", "").split("\n")
MOVES = sorted(zip(WORDS[::2], WORDS[1::2]), key=lambda move: -len(move[0]))


def moved(value):
    """A path in the copy. Lists and tables of paths are changed in place, since a finder holds on to them."""
    if isinstance(value, str):
        return next((to + value[len(old) :] for old, to in MOVES if (value + "/").startswith(old + "/")), value)
    if isinstance(value, list):
        value[:] = [moved(item) if isinstance(item, str) else item for item in value]
    elif isinstance(value, dict):
        value.update({key: moved(item) for key, item in value.items() if isinstance(item, (str, list))})
    return value


def named_folders():
    """Python has left out those that it cannot see, as it cannot see the original from a sandbox."""
    for folder in filter(os.path.isdir, list(sys.path)):
        try:
            for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
                with open(os.path.join(folder, name), "rb") as lines:
                    yield from (os.fsdecode(line.strip()) for line in lines)
        except OSError:
            pass


def relocate():
    moved(sys.path)
    sys.path += [moved(line) for line in named_folders() if moved(line) != line and moved(line) not in sys.path]
    for finder in sys.meta_path:
        module = sys.modules.get(getattr(finder, "__module__", ""))
        if module and "editable" in module.__name__:
            for name, table in [*vars(finder).items(), *vars(module).items()]:
                if not name.startswith("__"):
                    moved(table)


sys.path[:] = [path for path in sys.path if os.path.normpath(path) != HERE]
# First the one that this hides, if there is any. Python expects the error if there is none.
del sys.modules["sitecustomize"]
try:
    import sitecustomize  # noqa: F401
finally:
    relocate()
