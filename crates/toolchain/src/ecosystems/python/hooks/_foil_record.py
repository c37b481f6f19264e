"""Writes this process's record of test events. `results/events.rs` reads it."""

from __future__ import annotations

import atexit
import os
import sys

# Bound here, because tests replace such functions.
from os import O_APPEND, O_CREAT, O_WRONLY, close, getpid, write
from os import open as open_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

HOOKS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PID = getpid()
RECORD = os.path.join(HOOKS, "records", f"{PID}-{os.urandom(4).hex()}.events")
ESCAPES = {code: f"\\u{code:04x}" for code in [*range(32), ord('"'), ord("\\")]}
MAX_MESSAGE_CHARS = 2000

is_open = False
# A script that ends in `unittest.main()` is open from its first line, until its runner takes over.
is_expected = False
hidden: dict[str, tuple[str, str | None]] = {}


def encode(value: object) -> str:
    """JSON, without the milliseconds that importing `json` takes."""
    if isinstance(value, str):
        return f'"{value.translate(ESCAPES)}"'
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(encode, value))}]"
    return "null" if value is None else "true" if value else "false"


def emit(event: str, **fields: object) -> None:
    if getpid() != PID:
        return
    line = ",".join(f'"{name}":{encode(value)}' for name, value in {"event": event, **fields}.items())
    # Opened for each event, because tests close descriptors and count them.
    descriptor = open_file(RECORD, O_WRONLY | O_APPEND | O_CREAT, 0o600)
    write(descriptor, f"{{{line}}}\n".encode(errors="replace"))
    close(descriptor)


def hide_hooks() -> None:
    """Takes the hooks out of the variables, so that what the tests start is not recorded."""
    preload = f'--require "{HOOKS}/javascript/preload.cjs"'
    for name in ("PATH", "PYTHONPATH", "NODE_OPTIONS"):
        old = os.environ.get(name, "")
        if HOOKS + os.sep not in old:
            continue
        if name == "NODE_OPTIONS":
            new = old.replace(preload, "").strip()
        else:
            new = os.pathsep.join(entry for entry in old.split(os.pathsep) if not entry.startswith(HOOKS + os.sep))
        hidden[name] = (old, new or None)
        if new:
            os.environ[name] = new
        else:
            del os.environ[name]


def start() -> bool:
    """Opens a run. False within another run, whose tests then started this one."""
    global is_open, is_expected
    if is_expected:
        is_expected = False
        return True
    if is_open:
        return False
    is_open = True
    emit("start")
    hide_hooks()
    return True


def end(*, stopped_early: bool = False, has_other_failure: bool = False) -> None:
    close_run("end", stopped_early=stopped_early, has_other_failure=has_other_failure)


def close_run(event: str, **fields: object) -> None:
    global is_open
    is_open = False
    emit(event, **fields)
    os.environ.update({name: old for name, (old, new) in hidden.items() if os.environ.get(name) == new})
    hidden.clear()


def test(file: str | None, groups: Sequence[str], name: str, case: str | None, status: str, message: str) -> None:
    emit("test", file=file, groups=groups, name=name, case=case, status=status, message=message[:MAX_MESSAGE_CHARS])


def load_error(place: str, message: str) -> None:
    emit("load-error", place=place, message=message[:MAX_MESSAGE_CHARS])


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:  # noqa: BLE001 - the error's own __str__ may raise anything
        return type(error).__name__


def last_error(traceback: str) -> str:
    """The line of a printed traceback that names the last error."""
    lines = [line[1:].strip() if line.startswith("E  ") else line for line in traceback.splitlines()]
    named = [line for line in lines if line.partition(":")[0].endswith(("Error", "Exception", "Exit"))]
    return next(reversed(named or lines), "").strip()


def expect_run(script: str) -> None:
    global is_expected
    start()
    is_expected = True

    def report_crash() -> None:
        error = getattr(sys, "last_value", None)
        if is_expected and error:
            load_error(script, describe(error))
            end()

    atexit.register(report_crash)
