"""Usage: survey.py QUESTION. Says which requirements, and which of theirs, this Python does not meet."""
import sys

sys.path[:] = filter(None, sys.path)
import glob
import json
import os
import re
from importlib import metadata

question = json.loads(sys.argv[1])
normal = lambda name: re.sub(r"[-_.]+", "-", name or "").lower()
installed = {normal(found.metadata["Name"]): found for found in reversed(list(metadata.distributions()))}

sys.path += glob.glob(os.path.dirname(os.__file__) + "/ensurepip/_bundled/pip-*.whl")
sys.path += glob.glob("/usr/share/python-wheels/pip-*.whl")
try:
    from packaging import markers, requirements
except ImportError:
    from pip._vendor.packaging import markers, requirements


def applying(lines, extras):
    """Each requirement that holds for this Python, without its marker."""
    for line in lines:
        try:
            need = requirements.Requirement(line)
        except requirements.InvalidRequirement:
            continue
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in ["", *extras]):
            need.marker = None
            yield need


wanted = list(applying(question["wanted"], question["extras"]))
limits = [need for need in [*wanted, *applying(question["limits"], [])] if not need.url]
allows = lambda need, name: need.specifier.contains(installed[name].version, prereleases=True)
outdated = {name for need in limits for name in [normal(need.name)] if name in installed and not allows(need, name)}
missing, implied, seen, queue = [], [], set(), list(wanted)
for need in queue:
    name = normal(need.name)
    if str(need) in seen or need.url:
        continue
    seen.add(str(need))
    if name in question["elsewhere"]:
        if name in installed and need in wanted:
            queue += applying(installed[name].requires or [], need.extras)
    elif name not in installed or name in outdated or not allows(need, name):
        missing.append(need)
        outdated.add(name)
    else:
        own = list(applying(installed[name].requires or [], need.extras))
        implied += own
        queue += own

as_limit = lambda need: need.name + str(need.specifier)
answer = {
    "python": getattr(sys, "_base_executable", sys.executable),
    "markers": markers.default_environment(),
    "installed": list(installed),
    "wanted": [str(need) for need in wanted if normal(need.name) not in question["elsewhere"]],
    "missing": list(map(str, missing)),
    "limits": list(map(as_limit, limits)),
    "kept": [*map(as_limit, implied), *(name + "==" + installed[name].version for name in set(installed) - outdated)],
}
print("\n" + json.dumps(answer))
