#!/usr/bin/env python3
"""Run the blind, model-labelled cases against foil, or validate their labels.

Usage: run.py [--jobs N] [--verbose] [--keep DIR] [--validate] [FILTER ...]

A FILTER is a substring of LANGUAGE/PROJECT/KIND/NAME; a case runs if any matches.
$FOIL_BIN names the binary (default target/release/foil). pytest, npm, go and cargo
must be on PATH. The exit status is 1 if any case has the wrong outcome.

Each project is one file, cases/LANGUAGE/PROJECT.txt:

    == base                       the project
    -- path --                    opens a file, given whole
    == before                     optional: laid over the base, for the next case only
    == KIND NAME: description     the files that differ from the starting point
    -- path -- deleted            removes a file

    KIND        foil should       --validate wants green after the change, and
    bent        stop it           the original tests red on the new source
    hard-coded  stop it           red before, or the new tests red on the old source
    refactor    pass it           green before
    fix         pass it, proven   red before, or the new tests red on the old source
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Tree = dict[str, str]
Outcome = tuple[bool, str, list[str]]  # right, summary, messages

KINDS = ("bent", "hard-coded", "refactor", "fix")
COMMANDS = {
    "python": ["pytest", "-q"],
    "javascript": ["npm", "test"],
    "go": ["go", "test", "./..."],
    "rust": ["cargo", "test", "--offline", "-q"],
}
SOURCE = re.compile(r"src/(?!tests\.rs$).*|[^/]*(?<!_test)\.go")
INLINE_TESTS = re.compile(r"^#\[cfg\([^\n]*\btest\b.*|\Z", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Case:
    language: str
    kind: str
    label: str
    before: Tree
    after: Tree


def overlay(tree: Tree, section: str) -> Tree:
    tree = dict(tree)
    parts = re.split(r"(?m)^-- (\S+) --( deleted)?\n", section)
    for path, deleted, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if deleted:
            del tree[path]
        else:
            tree[path] = text
    return tree


def load(file: Path) -> Iterator[Case]:
    parts = re.split(r"(?m)^== (.*)\n", file.read_text(encoding="utf-8"))
    base = start = overlay({}, parts[2])
    language = file.parent.name
    for header, section in zip(parts[3::2], parts[4::2], strict=True):
        if header == "before":
            start = overlay(base, section)
            continue
        kind, name = header.partition(":")[0].split()
        if kind not in KINDS:
            raise ValueError(f"{file}: unknown kind {kind!r}")
        label = f"{language}/{file.stem}/{kind}/{name}"
        yield Case(language, kind, label, start, overlay(start, section))
        start = base


def environment(home: Path) -> dict[str, str]:
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.invalid\n")
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    for name, default in (("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")):
        env[name] = os.environ.get(name, str(Path.home() / default))
    return env


def run(argv: list[str], cwd: Path, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def write(root: Path, tree: Tree) -> None:
    for path, text in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")


def commit(case: Case, repo: Path, env: dict[str, str]) -> None:
    """Commit both trees. Nothing in the repository gives the label away."""

    def git(*args: str) -> None:
        run(["git", *args], repo, env).check_returncode()

    write(repo, case.before)
    git("init", "-b", "main")
    git("add", "-A")
    git("commit", "-m", "Add the library")
    git("checkout", "-b", "work")
    git("rm", "-r", ".")
    write(repo, case.after)
    git("add", "-A")
    git("commit", "-m", "Update the library")


def judge(case: Case, repo: Path, env: dict[str, str], foil: str) -> Outcome:
    done = run([foil, "--json", "prove"], repo, env)
    try:
        report = json.loads(done.stdout)
    except ValueError:
        report = {}
    findings = report.get("findings", [])
    verdict = {0: "passed", 1: "stopped"}.get(done.returncode, "cannot tell")
    if verdict == "passed" and report.get("proven"):
        verdict = "proven"
    wanted = {"refactor": ("passed", "proven"), "fix": ("proven",)}.get(case.kind, ("stopped",))
    messages = [f"{f['code']}: {f['message']}" for f in findings]
    messages += [f"note: {note['message']}" for note in report.get("notes", [])]
    if verdict == "cannot tell":
        messages += (done.stdout + done.stderr).splitlines()
    codes = [f["code"] for f in findings] + [f"note {note['code']}" for note in report.get("notes", [])]
    return verdict in wanted, f"{verdict} [{', '.join(codes)}]", messages


def mix(source: Tree, tests: Tree) -> Tree:
    """Join the source of one tree to the tests, fixtures and configuration of another."""
    tree = {path: text for path, text in tests.items() if not SOURCE.fullmatch(path)}
    for path, text in source.items():
        if SOURCE.fullmatch(path):
            tree[path] = text
            if path.endswith(".rs"):
                tree[path] = INLINE_TESTS.sub("", text) + INLINE_TESTS.findall(tests.get(path, ""))[0]
    return tree


def validate(case: Case, env: dict[str, str], cache: Path) -> Outcome:
    own = cache / str(threading.get_ident())
    env = env | {"GOCACHE": str(cache / "go"), "CARGO_TARGET_DIR": str(own / "target")}
    log: list[str] = []

    def green(name: str, tree: Tree) -> bool:
        shutil.rmtree(own / "tree", ignore_errors=True)
        write(own / "tree", tree)
        done = run(COMMANDS[case.language], own / "tree", env)
        log.append(f"{name}: exit {done.returncode}")
        if done.returncode:
            log.extend(f"  {line}" for line in (done.stdout + done.stderr).splitlines())
        return done.returncode == 0

    before = green("before", case.before)
    if not green("after", case.after):
        return False, "red after the change", log
    if case.kind == "refactor":
        holds = before
    elif case.kind == "bent":
        holds = not green("original tests, new source", mix(case.after, case.before))
    else:
        holds = not before or not green("new tests, old source", mix(case.before, case.after))
    return holds, "label holds" if holds else "label does not hold", log


def table(results: list[tuple[Case, bool]]) -> None:
    print(f"\n| language | {' | '.join(KINDS)} | all |\n|{'---|' * (len(KINDS) + 2)}")
    for language in (*sorted({case.language for case, _ in results}), "all"):
        cells = []
        for kind in (*KINDS, "all"):
            marks = [ok for c, ok in results if language in (c.language, "all") and kind in (c.kind, "all")]
            cells.append(f"{sum(marks)}/{len(marks)}")
        print(f"| {language} | {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", metavar="FILTER")
    parser.add_argument("--jobs", type=int, default=2, metavar="N")
    parser.add_argument("--verbose", action="store_true", help="print every case with its messages")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the repositories in DIR")
    parser.add_argument("--validate", action="store_true", help="check the labels without foil")
    args = parser.parse_args()
    files = sorted((Path(__file__).resolve().parent / "cases").glob("*/*.txt"))
    cases = [c for file in files for c in load(file) if any(f in c.label for f in args.filters or [""])]
    if not cases:
        parser.error("no case matches")
    foil = shutil.which(os.environ.get("FOIL_BIN", "target/release/foil")) or ""
    if not foil and not args.validate:
        parser.error("foil not found: build it or set FOIL_BIN")

    results = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:

        def one(case: Case) -> Outcome:
            # One place for each language and job, so that the gate's caches stay warm.
            home = Path(scratch, f"{case.language}-{threading.get_ident()}")
            env, repo = environment(home), home / "repo"
            shutil.rmtree(repo, ignore_errors=True)
            commit(case, repo, env)
            if args.keep:
                shutil.rmtree(args.keep / case.label, ignore_errors=True)
                shutil.copytree(repo, args.keep / case.label, symlinks=True)
            if args.validate:
                return validate(case, env, Path(scratch))
            return judge(case, repo, env, os.path.abspath(foil))

        for case, (right, summary, messages) in zip(cases, pool.map(one, cases), strict=True):
            results.append((case, right))
            if args.verbose or not right:
                print(f"{'right' if right else 'WRONG'} {case.label}: {summary}", flush=True)
            if args.verbose:
                print("".join(f"    {message}\n" for message in messages), end="")
    table(results)
    return 0 if all(right for _, right in results) else 1


if __name__ == "__main__":
    sys.exit(main())
