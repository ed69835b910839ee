"""Usage: run_unittest.py REPORT FILE... Writes one JSON line a test, which unittest itself cannot."""
import importlib
import inspect
import json
import os
import sys
import traceback
import unittest

report_path, *paths = sys.argv[1:]
sys.argv[1:] = []
sys.path[0] = os.getcwd()
results = {}


def record(path, status, message=None, **name):
    key = (path, *name.values())
    if results.get(key, {}).get("status") != "fail":
        results[key] = {"file": path, **name, "status": status, "message": message or ""}


class Recorder(unittest.TestResult):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def record(self, test, status, message=None):
        is_function = isinstance(test, unittest.FunctionTestCase)
        parts = test.id().split(".")[-1 if is_function else -2 :]
        record(self.path, status, message, name="::".join(parts))

    def addSuccess(self, test):
        self.record(test, "pass")

    def addFailure(self, test, error):
        self.record(test, "fail", self._exc_info_to_string(error, test))

    addError = addFailure

    def addSubTest(self, test, subtest, error):
        if error:
            self.addFailure(test, error)

    def addSkip(self, test, reason):
        self.record(test, "skip", reason)

    def addExpectedFailure(self, test, error):
        self.record(test, "skip", "expected failure")

    def addUnexpectedSuccess(self, test):
        self.record(test, "fail", "unexpected success")


def load(path):
    """Imports a file from the top of its package, and adds plain test functions to its TestCases."""
    folder, name = os.path.split(os.path.abspath(path)[:-3])
    while folder != os.getcwd() and os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = package + "." + name
    sys.path.insert(0, folder)
    sys.modules.pop(name, None)
    module = importlib.import_module(name)
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    for key, value in vars(module).items():
        if key.startswith("test") and inspect.isfunction(value) and not inspect.iscoroutinefunction(value):
            suite.addTest(unittest.FunctionTestCase(value))
    return suite


for path in paths:
    try:
        tests = load(path)
    except unittest.SkipTest as reason:
        record(path, "skip", str(reason))
    except BaseException:
        record(path, "error", traceback.format_exc(limit=-3))
    else:
        tests.run(Recorder(path))

with open(report_path, "w") as report:
    report.writelines(json.dumps(result) + "\n" for result in results.values())
sys.exit(any(result["status"] in ("fail", "error") for result in results.values()))
