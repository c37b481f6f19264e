"""Records unittest, and the runners that are built on its loader, suite or text runner."""

from __future__ import annotations

import functools
import os
import sys

import _foil_record as record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

STARTED_IN = os.getcwd()


def file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return os.path.join(STARTED_IN, file) if file else None


def find_module(name: str) -> str:
    """The file of a module that could not be imported, or else its name."""
    stems = [os.path.join(folder or STARTED_IN, *name.split(".")) for folder in sys.path]
    files = [stem + ending for stem in stems for ending in (".py", os.sep + "__init__.py")]
    return next(filter(os.path.isfile, files), name)


class Listener:
    """Writes down what a result object is told."""

    def __init__(self, suite: Any) -> None:
        self.tests = list(flatten(suite))

    def report(self, test: Any, status: str, message: str = "") -> None:
        kind = type(test).__name__
        if kind == "_FailedTest":
            record.load_error(find_module(test._testMethodName), record.last_error(message))
        elif kind == "_ErrorHolder":
            self.report_fixture(test.description, status, message)
        elif kind == "_SubTest":
            write(test.test_case, test._subDescription()[1:-1], status, message)
            # With a subtest that does not pass, the test itself is never reported.
            write(test.test_case, None, "Passed" if status == "Skipped" else status, message)
        elif kind != "ModuleSkipped":
            write(test, None, status, message)

    def report_fixture(self, description: str, status: str, message: str) -> None:
        """`setUpClass (module.Class)` and its kin stand for each test that they serve."""
        owner = description.partition(" (")[2].rstrip(")")
        served = [test for test in self.tests if owner in (test[0], f"{test[0]}.{'.'.join(test[2])}")]
        for _, file, groups, name in served:
            record.test(file, groups, name, None, status, message)
        if not served and status == "Failed":
            record.load_error(owner, message)

    def attach(self, result: Any) -> None:
        def failed(test: Any, error: Any, *_: Any) -> None:
            self.report(test, "Failed", record.describe(error[1]))

        def subtest(_test: Any, case: Any, error: Any) -> None:
            self.report(case, "Failed" if error else "Passed", record.describe(error[1]) if error else "")

        listeners: dict[str, Callable[..., None]] = {
            "addSuccess": lambda test: self.report(test, "Passed"),
            "addFailure": failed,
            "addError": failed,
            "addSubTest": subtest,
            "addSkip": lambda test, reason: self.report(test, "Skipped", str(reason)),
            "addExpectedFailure": lambda test, _: self.report(test, "Skipped", "expected to fail"),
            "addUnexpectedSuccess": lambda test: self.report(test, "Failed", "unexpected success"),
        }
        for name, listener in listeners.items():
            if hasattr(result, name):
                setattr(result, name, both(listener, getattr(result, name)))
        result.failfast = False


def both(listener: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        listener(*args, *options.values())
        return method(*args, **options)

    return call


def identify(test: Any) -> tuple[str, str | None, list[str], str]:
    """A test's module, file, classes and name."""
    kind = type(test)
    if hasattr(test, "_dt_test"):
        file = test._dt_test.filename
        return "", file and os.path.join(STARTED_IN, file), [], test._dt_test.name
    if hasattr(test, "_testFunc"):
        function = test._testFunc
        return function.__module__, file_of(function.__module__), [], function.__name__
    name = getattr(test, "_testMethodName", kind.__name__)
    return kind.__module__, file_of(kind.__module__), kind.__qualname__.split("."), name


def flatten(suite: Any) -> Any:
    if hasattr(suite, "_tests"):
        for test in suite._tests:
            yield from flatten(test)
    elif suite is not None:
        yield identify(suite)


def write(test: Any, case: str | None, status: str, message: str) -> None:
    _, file, groups, name = identify(test)
    record.test(file, groups, name, case, status, message)


def watch_loading(original: Callable[..., Any]) -> Callable[..., Any]:
    """A process that exits while its tests are imported leaves its run open."""

    @functools.wraps(original)
    def load(self: Any, *args: Any, **options: Any) -> Any:
        if not record.start():
            return original(self, *args, **options)
        try:
            suite = original(self, *args, **options)
        except Exception as error:
            # A folder that cannot be searched is a wrong command, not a broken test.
            if "Start directory is not importable" in str(error):
                record.close_run("cancel")
            else:
                record.load_error(find_module(str(args[0]) if args else "."), record.describe(error))
                record.end()
            raise
        record.close_run("cancel")
        return suite

    return load


def install(unittest: Any) -> None:
    run_text, run_suite = unittest.TextTestRunner.run, unittest.TestSuite.run

    @functools.wraps(run_text)
    def text(self: Any, test: Any) -> Any:
        if not record.start():
            return run_text(self, test)
        make, listener = self._makeResult, Listener(test)

        def make_result() -> Any:
            del self._makeResult
            result = make()
            listener.attach(result)
            return result

        self._makeResult, self.failfast = make_result, False
        result = run_text(self, test)
        finish(result)
        return result

    @functools.wraps(run_suite)
    def suite(self: Any, result: Any, debug: bool = False) -> Any:
        if debug or not record.start():
            return run_suite(self, result, debug)
        before = set(vars(result))
        Listener(self).attach(result)
        added = set(vars(result)) - before
        run_suite(self, result, debug)
        for name in added:
            delattr(result, name)
        finish(result)
        return result

    def finish(result: Any) -> None:
        # A run that was told to stop, though nothing had failed, has lost the rest of its tests.
        if not (result.shouldStop and result.wasSuccessful()):
            record.end(stopped_early=bool(result.shouldStop))

    unittest.TextTestRunner.run, unittest.TestSuite.run = text, suite
    for name in ("discover", "loadTestsFromName"):
        setattr(unittest.TestLoader, name, watch_loading(getattr(unittest.TestLoader, name)))
