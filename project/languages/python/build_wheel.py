"""Usage: build_wheel.py QUESTION. Builds the project in this folder with its own backend, or says what that lacks."""
import glob
import importlib
import json
import os
import re
import site
import sys
import zipfile
from importlib import metadata

question = json.loads(sys.argv[1])
sys.path[:] = [*map(os.path.abspath, question["backendPath"]), *question["tools"], *filter(None, sys.path)]
for folder in question["tools"]:
    site.addsitedir(folder)
    os.environ["PATH"] = folder + "/bin" + os.pathsep + os.environ["PATH"]
os.environ["PYTHONPATH"] = os.pathsep.join(question["tools"])

module, _, inner = question["backend"].partition(":")
backend = importlib.import_module(module)
backend = getattr(backend, inner) if inner else backend
kind = "editable" if question["isEditable"] and hasattr(backend, "build_editable") else "wheel"
asked = getattr(backend, "get_requires_for_build_" + kind, list)()
lacking = [need for need in asked if not list(metadata.distributions(name=re.match(r"[\w.-]+", need)[0]))]
answer = {"lacking": lacking, "wheel": "", "requires": [], "made": []}
if not lacking:
    modules = lambda: {path for end in ("py", "so") for path in glob.glob("**/*." + end, recursive=True)}
    before = modules()
    os.makedirs(question["out"], exist_ok=True)
    wheel = os.path.join(question["out"], getattr(backend, "build_" + kind)(question["out"]))
    (info,) = [path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info")]
    requires = re.findall(r"(?m)^Requires-Dist: (.*)", (info / "METADATA").read_text("utf8").split("\n\n")[0])
    answer.update(wheel=os.path.basename(wheel), requires=requires, made=sorted(modules() - before))
print("\n" + json.dumps(answer))
