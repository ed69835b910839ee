"""Usage: run_pip.py MARKERS (install | source SPEC FOLDER) OPTION... Runs pip for another Python, and builds nothing."""
import json
import os
import sys

from pip._vendor.packaging import markers, requirements

environment, command, *words = sys.argv[1:]
markers.default_environment = lambda: json.loads(environment)


def refuse_builds(event, args):
    # --only-binary does not cover a package that another one names by its URL.
    if event == "subprocess.Popen" and (args[0] == sys.executable or args[0] in ("git", "hg", "svn", "bzr")):
        sys.exit("ERROR: a package asks for source code from outside the registry")


sys.addaudithook(refuse_builds)
if command == "install":
    from pip._internal.cli.main import main

    sys.exit(main([command, *words]))

# `pip download` would run the package's code to read its metadata.
from pip._internal.cli.cmdoptions import make_target_python
from pip._internal.commands import create_command

need, folder, download = requirements.Requirement(words[0]), words[1], create_command("download")
with download.main_context():
    options, _ = download.parse_args(words[2:])
    session = download.get_default_session(options)
    finder = download._build_package_finder(options, session, make_target_python(options))
    best = finder.find_best_candidate(need.name, need.specifier).best_candidate
    if not best or best.link.is_wheel:
        sys.exit("There is no source to build")
    os.makedirs(folder)
    with open(os.path.join(folder, "source.zip" if best.link.ext == ".zip" else "source.tar"), "wb") as archive:
        archive.write(session.get(best.link.url_without_fragment, headers={"Accept-Encoding": "identity"}).content)
