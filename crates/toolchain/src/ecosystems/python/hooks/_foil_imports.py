"""Waits for a test runner to be imported. Most Pythons import none, and pay only for this file."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))


def load(name: str) -> Any:
    """Imports a module of this folder, which is not on the tests' path."""
    sys.path.insert(0, FOLDER)
    try:
        return __import__(name)
    finally:
        sys.path.remove(FOLDER)


class Watcher:
    """A finder that finds nothing itself, and calls back when one of some modules has been loaded."""

    def __init__(self, callbacks: dict[str, Callable[[Any], None]]) -> None:
        self.callbacks = callbacks

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.callbacks:
            return None
        finders = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader:
            loader: Any = Loader(spec, self.callbacks)
            spec.loader = loader
        return spec


class Loader:
    """Stands in for a module's loader until the module is executed."""

    def __init__(self, spec: ModuleSpec, callbacks: dict[str, Callable[[Any], None]]) -> None:
        self.spec, self.callbacks = spec, callbacks
        self.real: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def exec_module(self, module: Any) -> None:
        self.spec.loader = module.__loader__ = self.real
        self.real.exec_module(module)
        callback = self.callbacks.pop(self.spec.name, None)
        if callback:
            callback(module)


def pass_hooks_on(_launcher: Any) -> None:
    """tox and nox choose the variables of their commands, so the hooks are added to what they chose."""
    import subprocess

    popen: Any = subprocess.Popen
    original = popen.__init__

    def __init__(self: Any, *args: Any, **options: Any) -> None:
        if options.get("env") is not None:
            paths = [FOLDER, *filter(None, [options["env"].get("PYTHONPATH")])]
            options["env"] = {**options["env"], "PYTHONPATH": os.pathsep.join(paths)}
        original(self, *args, **options)

    popen.__init__ = __init__


def is_unittest_script(path: str) -> bool:
    """Whether all that this script does is to run its tests."""
    if not path.endswith(".py") or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            main = file.read().partition(b"__main__")[2]
    except OSError:
        return False
    return main.partition(b":")[2].lstrip().startswith(b"unittest.main(")


def install() -> None:
    watcher = Watcher(
        {
            "_pytest.config": lambda module: load("_foil_pytest").install(module),
            "unittest": lambda module: load("_foil_unittest").install(module),
            "tox": pass_hooks_on,
            "nox": pass_hooks_on,
        }
    )
    sys.meta_path.insert(0, watcher)
    if "unittest" in sys.modules:
        watcher.callbacks.pop("unittest")(sys.modules["unittest"])
    script = getattr(sys, "argv", [""])[0]
    if is_unittest_script(script):
        load("_foil_record").expect_run(os.path.abspath(script))
