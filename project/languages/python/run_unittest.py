"""Usage: run_unittest.py REPORT CHOSEN (-m MODULE | SCRIPT) ARG...

Runs a command that runs unittest's suites, and writes one JSON line a test, which unittest itself cannot.
"""
import importlib
import inspect
import json
import os
import re
import runpy
import sys
import traceback
import unittest

TOP = os.getcwd()
results = {}


def file_of(module):
    """Also for a module that could not be imported."""
    stems = [os.path.join(folder, *module.split(".")) for folder in sys.path]
    guesses = [stem + end for stem in stems for end in (".py", "/__init__.py")]
    path = getattr(sys.modules.get(module), "__file__", None) or next(filter(os.path.exists, guesses), None)
    return path and os.path.relpath(path, TOP)


def place_of(test):
    """A test's file and name. One that stands for a module that did not load has no name."""
    if type(test).__module__ == "unittest.loader":
        return file_of(test._testMethodName), None
    if isinstance(test, unittest.FunctionTestCase):
        return file_of(test._testFunc.__module__), test.id()
    if not isinstance(test, unittest.TestCase):
        hook, owner = re.match(r"(\w+) \((.*)\)", test.id()).groups()
        module, _, name = (owner, "", "") if hook.endswith("Module") else owner.rpartition(".")
        return file_of(module), "::".join(filter(None, [name, hook]))
    if type(test).__module__ == "doctest":
        return os.path.relpath(test._dt_test.filename or ".", TOP), test.id()
    return file_of(type(test).__module__), type(test).__name__ + "::" + test._testMethodName


def record(path, name, status, message="", finding=None):
    if files is not None and not name and path not in files:
        return
    place = {key: value for key, value in (("file", path), ("name", name)) if value}
    result = results.setdefault((path, name), {**place, "status": None})
    if result["status"] != "fail":
        result.update(status="error" if status == "fail" and not name else status, message=message)
    elif status == "fail":
        result["message"] += message
    if finding:
        result.setdefault("findings", []).append(re.sub(r"0x\w+", "", finding))


def observe(method, status):
    original = getattr(unittest.TestResult, method)

    def observer(self, test, *details):
        original(self, test, *details)
        # A test may run a suite of its own, or skip one of its subtests.
        if self is not outermost.setdefault("result", self) or hasattr(test, "test_case"):
            return
        if method == "addSubTest" and details[1] is None:
            return
        detail = details[-1] if details else "unexpected success" if status == "fail" else ""
        message = self._exc_info_to_string(detail, test) if isinstance(detail, tuple) else str(detail)
        record(*place_of(test), status, message, str(details[0]) if method == "addSubTest" else None)

    setattr(unittest.TestResult, method, observer)


def start_test(self, test, original=unittest.TestResult.startTest):
    outermost.setdefault("result", self)
    self.failfast = self.failfast and self is not outermost["result"]
    original(self, test)


def load_chosen(self, module, *args, original=unittest.TestLoader.loadTestsFromModule, **options):
    is_chosen = outermost or hasattr(module, "__path__") or file_of(module.__name__) in files
    return original(self, module, *args, **options) if is_chosen else self.suiteClass()


def load(path):
    """Imports a file from the top of its package, and adds plain test functions to its TestCases."""
    folder, name = os.path.split(os.path.join(TOP, path)[:-3])
    while folder != TOP and os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = package + "." + name
    sys.path.insert(0, folder)
    sys.modules.pop(name, None)
    module = importlib.import_module(name)
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    for key, value in vars(module).items():
        is_own = inspect.isfunction(value) and value.__module__ == name
        if key.startswith("test") and is_own and not inspect.iscoroutinefunction(value):
            suite.addTest(unittest.FunctionTestCase(value))
    return suite


def run_by_name():
    for path in files:
        outermost["result"] = unittest.TestResult()
        try:
            tests = load(path)
        except unittest.SkipTest as reason:
            record(path, None, "skip", str(reason))
        except BaseException:
            record(path, None, "error", traceback.format_exc(limit=-3))
        else:
            tests.run(outermost["result"])
    sys.exit(any(result["status"] in ("fail", "error") for result in results.values()))


if __name__ == "__main__":
    report_path, chosen, *command = sys.argv[1:]
    is_by_name, files = map(json.loads(chosen).get, ["isByName", "files"])
    outermost = {}
    for kind in ("Failure", "Error", "SubTest", "UnexpectedSuccess"):
        observe("add" + kind, "fail")
    for kind in ("Skip", "ExpectedFailure"):
        observe("add" + kind, "skip")
    observe("addSuccess", "pass")
    unittest.TestResult.startTest = start_test
    if files is not None:
        unittest.TestLoader.loadTestsFromModule = load_chosen
    is_module = command[0] == "-m"
    sys.argv = sys.argv[:1] if is_by_name else command[is_module:]
    sys.path[0] = TOP if is_module else os.path.dirname(os.path.abspath(command[0]))
    try:
        if is_by_name:
            run_by_name()
        elif is_module:
            runpy.run_module(command[1], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(command[0], run_name="__main__")
    finally:
        with open(report_path, "w") as report:
            report.writelines(json.dumps(result) + "\n" for result in results.values())
