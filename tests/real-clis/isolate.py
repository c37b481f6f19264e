"""Runs each scenario in namespaces of its own, and reports how they ended.

A scenario has an empty environment, a fresh HOME and /tmp, a dummy key, and only loopback. It runs as
uid 65534 with the caller's home hidden. Setting that up needs root.
"""

import argparse
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenarios import SCENARIOS
from world import ROOT

NOBODY = 65534
LIMIT_S = 600


def homes() -> list[Path]:
    """The caller's home folders, deepest first, so that no mount covers the next one's place."""
    found = [pwd.getpwuid(os.getuid()).pw_dir, os.environ.get("HOME", "/")]
    if "SUDO_USER" in os.environ:
        found.append(pwd.getpwnam(os.environ["SUDO_USER"]).pw_dir)
    paths = {Path(home).resolve() for home in found} - {Path("/")}
    return sorted((path for path in paths if path.is_dir()), reverse=True)


def play(name: str, args: argparse.Namespace) -> bool:
    folder = Path(tempfile.mkdtemp(prefix=f"foil-{name}-"))
    for part in ("home", "project", "bin", "clis", "node"):
        (folder / part).mkdir()
    (folder / "bin/foil").touch()
    shutil.copytree(Path(__file__).parent, folder / "harness")
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
    borrowed = {"clis": args.clis, "node": args.node, "bin/foil": args.foil}
    steps: list[list[object]] = [
        ["ip", "link", "set", "lo", "up"],
        *(["mount", "--bind", "-o", "ro", source, folder / part] for part, source in borrowed.items()),
        # Codex's sandbox leaves /tmp writable, so a project in there would prove nothing about it.
        ["mount", "--rbind", folder, ROOT],
        *(["mount", "-t", "tmpfs", "none", hidden] for hidden in [*homes(), "/tmp"]),
        ["exec", "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", "env", "-i"]
        + ["PATH=/usr/bin:/bin", "timeout", LIMIT_S, "python3", "-B", ROOT / "harness/scenarios.py", name],
    ]
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    started = time.monotonic()
    ran = subprocess.run(
        ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    passed = ran.returncode == 0
    report = f"{'ok' if passed else 'FAILED':6} {name} ({time.monotonic() - started:.0f} s)\n"
    if passed and not args.keep:
        shutil.rmtree(folder)
    else:
        report += f"{ran.stdout}its files are in {folder}\n"
    print(report, end="", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the scenarios whose names hold one of these")
    parser.add_argument("--keep", action="store_true", help="keep the files of scenarios that pass, too")
    parser.add_argument("--jobs", type=int, default=2)
    for option in ("--clis", "--node", "--foil"):
        parser.add_argument(option, type=lambda text: Path(text).resolve(), help=argparse.SUPPRESS)
    args = parser.parse_args()
    names = [name for name in SCENARIOS if any(word in name for word in args.words or [""])]
    if not names:
        parser.error(f"no scenario matches; there are: {', '.join(SCENARIOS)}")
    if os.geteuid() != 0:
        parser.error("root is needed to create the namespaces")
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = sum(pool.map(lambda name: play(name, args), names))
    print(f"{passed} of {len(names)} scenarios passed")
    return 0 if passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
