"""Python runs this at its start. It puts a run's own packages ahead of the installed ones, each project's for itself."""
import json
import os
import site
import sys

if "TERCET_PYTHON_FOLDERS" not in os.environ:
    # Child processes keep the choice, wherever they start.
    by_project = json.loads(os.environ.get("TERCET_PYTHON_PROJECTS", "{}"))
    here = os.path.relpath(os.getcwd(), os.environ.get("TERCET_TOP", ".")) + "/"
    project = max((name for name in by_project if here.startswith(name + "/")), key=len, default=".")
    os.environ["TERCET_PYTHON_FOLDERS"] = json.dumps(by_project.get(project, []))

folders = json.loads(os.environ["TERCET_PYTHON_FOLDERS"])
place = next((index for index, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))
sys.path[place:place] = folders
for folder in folders:
    site.addsitedir(folder)

sys.path[:] = [path for path in sys.path if os.path.normpath(path) != os.path.dirname(__file__)]
# The one that this hides, if there is any. Python expects the error if there is none.
del sys.modules["sitecustomize"]
import sitecustomize  # noqa: E402, F401
