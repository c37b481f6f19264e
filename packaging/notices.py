"""Prints the licences of the crates that are compiled into `foil` for this machine."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")


def cargo(*args: str) -> str:
    return subprocess.check_output(["cargo", *args, "--locked"], encoding="utf-8")


def main() -> None:
    tree = cargo("tree", "--package=counterfoil", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1"))
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for crate in metadata["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if crate["source"] is None or name not in linked:
            continue
        files = sorted(Path(crate["manifest_path"]).parent.iterdir())
        notices = [file for file in files if file.is_file() and file.name.upper().startswith(NAMES)]
        texts = [file.read_text(encoding="utf-8", errors="replace").strip() for file in notices]
        for text in texts or [f"The crate holds no licence file. See {crate['repository']}"]:
            holders[text].append(f"{name} ({crate['license']})")
    sections = ["\n".join(["=" * 100, *names, "", text, ""]) for text, names in holders.items()]
    sys.stdout.buffer.write("\n".join(["foil is built with these crates.\n", *sections]).encode())


if __name__ == "__main__":
    main()
