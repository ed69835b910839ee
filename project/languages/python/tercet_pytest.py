"""A pytest plugin that writes one JSON line a test, and can run other files than the project's command names."""
import contextlib
import json
import os
import re

import pytest

results = {}
paths = {}


def pytest_addoption(parser):
    parser.addoption("--tercet-report")
    parser.addoption("--tercet-file", action="append", default=[])


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    # The first is new in pytest 6.1, and the second goes with `-p no:legacypath`.
    paths.update(root=str(getattr(config, "rootpath", None) or config.rootdir), start=os.getcwd())
    progress = os.path.join(os.path.dirname(config.option.tercet_report), "progress")
    paths["progress"] = not hasattr(config, "workerinput") and open(progress, "ab", buffering=0)
    if config.option.tercet_file:
        config.args[:] = map(os.path.abspath, config.option.tercet_file)
        coverage = config.pluginmanager.getplugin("_cov")
        if coverage:
            # A threshold is for the whole suite.
            coverage.options.cov_fail_under = 0


def result_of(report):
    path, _, test = report.nodeid.partition("::")
    result = {"file": os.path.relpath(os.path.join(paths["root"], path), paths["start"]), "status": "pass"}
    if test:
        names, bracket, parameters = test.partition("[")
        result["name"] = "::".join(names.split("::")[-2:]) + bracket + parameters
    return results.setdefault(report.nodeid, result)


def pytest_collectreport(report):
    if not report.passed:
        result_of(report).update(status="error" if report.failed else "skip", message=report.longreprtext)


def pytest_runtest_logreport(report):
    result = result_of(report)
    subtest = getattr(report, "context", None)
    result["ms"] = result.get("ms", 0) + (0 if subtest else report.duration * 1000)
    if report.when == "teardown" and paths["progress"]:
        # A test may have closed every file.
        with contextlib.suppress(OSError):
            paths["progress"].write(b'{"status"}\n')
    if report.failed:
        earlier = result["message"] + "\n" if result["status"] == "fail" else ""
        result.update(status="fail", message=earlier + report.longreprtext)
        if subtest:
            result.setdefault("findings", []).append(re.sub(r"0x\w+", "", report.head_line))
    elif report.skipped and not subtest and result["status"] == "pass":
        result.update(status="skip", message=report.longreprtext)


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        with open(config.option.tercet_report, "w") as report:
            report.writelines(json.dumps(result) + "\n" for result in results.values())
