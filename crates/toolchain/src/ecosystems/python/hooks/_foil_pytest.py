"""Records pytest. Under pytest-xdist only the controller is hooked, and it hears of every test."""

from __future__ import annotations

import os

import _foil_record as record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INTERRUPTED, INTERNAL_ERROR, NO_TESTS = 2, 3, 5


class Plugin:
    def __init__(self) -> None:
        self.root = ""
        self.files: dict[str, str] = {}
        self.expected: set[str] | None = None
        self.finished: set[str] = set()
        self.is_collected = False
        self.failures = 0
        self.session: Any = None

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session
        self.root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)

    def pytest_configure(self, config: Any) -> None:
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 0

    def pytest_collection_modifyitems(self) -> None:
        self.is_collected = True

    def pytest_collection_finish(self, session: Any) -> None:
        # This is called even when an import has ended the collection.
        if self.is_collected:
            self.expect([item.nodeid for item in session.items])
        # The identifier of a test outside pytest's root folder does not lead to its file.
        self.files = {item.nodeid: str(getattr(item, "path", None) or item.fspath) for item in session.items}

    def expect(self, ids: list[str]) -> None:
        self.expected = set(ids)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failures += 1
            place = os.path.join(self.root, report.nodeid.partition("::")[0])
            record.load_error(place, record.last_error(str(report.longrepr)))

    def pytest_runtest_logreport(self, report: Any) -> None:
        subtest = getattr(report, "context", None)
        self.failures += report.failed
        if report.when != "setup" and subtest is None or report.outcome != "passed":
            self.finished.add(report.nodeid)
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            status, message = "Failed", crash.message if crash else record.last_error(str(report.longrepr))
        elif hasattr(report, "wasxfail"):
            status, message = "Skipped", f"expected to fail {report.wasxfail}"
        elif report.skipped:
            status, message = "Skipped", str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""
        elif report.passed and report.when == "call":
            status, message = "Passed", ""
        else:
            return
        path, _, rest = report.nodeid.partition("::")
        names, bracket, parameters = rest.partition("[")
        *groups, name = names.split("::")
        cases = [parameters.rpartition("]")[0]] if bracket else []
        file = self.files.get(report.nodeid) or os.path.join(self.root, path)
        # pytest-xdist appends a test's group to its name.
        name = name.partition("@")[0] or os.path.basename(path)
        if subtest is None or report.failed:
            record.test(file, groups, name, cases[0] if cases else None, status, message)
        if subtest is not None:
            cases += [str(subtest.msg)] if subtest.msg else []
            cases += [f"{key}={value}" for key, value in subtest.kwargs.items()]
            record.test(file, groups, name, ", ".join(cases) or "subtest", status, message)

    def pytest_unconfigure(self, config: Any) -> None:
        session = self.session
        if session is None:
            record.close_run("cancel")
            return
        runs_nothing = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test", "cacheshow")
        status = int(session.exitstatus)
        is_complete = self.expected is not None and self.expected <= self.finished
        if any(getattr(config.option, name, None) for name in runs_nothing) and not self.failures:
            record.close_run("cancel")
        elif is_complete or self.failures or status > INTERNAL_ERROR:
            # pytest-cov counts a missed threshold as one more failure.
            is_unexplained = session.testsfailed > self.failures or status in (INTERRUPTED, INTERNAL_ERROR)
            has_failed = status not in (0, NO_TESTS) and bool(self.finished)
            record.end(
                stopped_early=bool(self.failures) and not is_complete,
                has_other_failure=is_unexplained or (has_failed and not self.failures),
            )


class Distributed:
    """The hook that exists only with pytest-xdist."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plugin.expect(ids)


def install(module: Any) -> None:
    original = module._prepareconfig

    def _prepareconfig(*args: Any, **options: Any) -> Any:
        if not record.start():
            return original(*args, **options)
        try:
            config = original(*args, **options)
        except module.ConftestImportFailure as error:
            cause = getattr(error, "cause", None) or error.excinfo[1]
            record.load_error(str(error.path), record.describe(cause))
            record.end()
            raise
        except Exception:
            record.close_run("cancel")
            raise
        plugin = Plugin()
        config.pluginmanager.register(plugin, "counterfoil")
        if hasattr(config.hook, "pytest_xdist_node_collection_finished"):
            config.pluginmanager.register(Distributed(plugin), "counterfoil-xdist")
        if config.option.version:
            config.pluginmanager.unregister(plugin)
            record.close_run("cancel")
        return config

    module._prepareconfig = _prepareconfig
