"""Checks the rules of docs/architecture.md that the compiler does not: no module cycles, and no oversized crate.

Sibling modules must not depend on each other in a circle. A dependency is a path (followed through
re-exports), a call of a method that a sibling adds to a shared type, or an `impl` of a sibling's type.
Usage: structure.py [CRATE_FOLDER]...
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

MAX_LINES = 8400

Module = tuple[str, ...]

LITERALS = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+ \{\n.*?^\}\n", re.DOTALL | re.MULTILINE)
CHILD = re.compile(r"^((?:#\[.*\]\n)*)(?:pub\S* )?mod (\w+);", re.MULTILINE)
USE = re.compile(r"\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
IMPL = re.compile(r"^impl(?:<[^\n]*?>)? (\w+)(?:<[^\n]*>)? \{\n(.*?)^\}", re.DOTALL | re.MULTILINE)


def sources(file: Path, module: Module = ()) -> Iterator[tuple[Module, str]]:
    """Each module below `file`, without its tests."""
    text = INLINE_TESTS.sub("", file.read_text())
    yield module, text
    folder = file.parent if file.stem in ("lib", "main", "mod") else file.with_suffix("")
    for attributes, name in CHILD.findall(text):
        if "test" not in attributes:
            child = folder / f"{name}.rs"
            yield from sources(child if child.exists() else folder / name / "mod.rs", (*module, name))


def expand(tree: str) -> Iterator[Module]:
    """The paths of one `use`."""
    stack: list[list[str]] = [[]]
    path: list[str] = []
    for token in re.findall(r"\w+|[{},*]", re.sub(r" as \w+", "", tree)) + [","]:
        if token == "{":
            stack.append(stack[-1] + path)
        elif token in ",}":
            if path:
                yield tuple(stack[-1] + (path if path != ["self"] else []))
            if token == "}":
                stack.pop()
        path = [] if token in "{,}" else [*path, token]


class Crate:
    def __init__(self, root: Path) -> None:
        texts = dict(sources(root))
        self.lines = sum(text.count("\n") for text in texts.values())
        self.code = {module: LITERALS.sub("", text) for module, text in texts.items()}
        self.uses = {
            module: [path for tree in USE.findall(code) for path in expand(tree)] for module, code in self.code.items()
        }

    def resolve(self, module: Module, path: Module, depth: int = 0) -> Module | None:
        """The module that defines what `path` names, if it is in this crate."""
        for at, part in enumerate(path):
            if part in ("crate", "self", "super"):
                module = {"crate": (), "self": module, "super": module[:-1]}[part]
            elif (*module, part) in self.code:
                module = (*module, part)
            else:
                imported = next((use for use in self.uses[module] if use[-1] == part and len(use) > 1), None)
                if imported and depth < 8:
                    return self.resolve(module, imported + path[at + 1 :], depth + 1)
                return module if at else None
        return module

    def edges(self) -> Iterator[tuple[Module, Module, str]]:
        methods: dict[tuple[Module, str], dict[str, Module]] = defaultdict(dict)
        calls = []
        for module, code in self.code.items():
            for path in self.uses[module] + [tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))]:
                if target := self.resolve(module, path):
                    yield module, target, path[-1]
            for name, body in IMPL.findall(code):
                owner = self.resolve(module, ("self", name)) or ()
                yield owner, module, f"impl {name}"
                methods[owner, name].update(dict.fromkeys(re.findall(r"\bfn (\w+)", body), module))
                calls += [(module, (owner, name), call) for call in re.findall(r"\b(?:self\s*\.|Self::)(\w+)\(", body)]
        for module, kind, call in calls:
            yield module, methods[kind].get(call, module), f"{call}()"

    def cycles(self) -> Iterator[str]:
        graph: dict[Module, dict[Module, set[str]]] = defaultdict(lambda: defaultdict(set))
        for source, target, item in self.edges():
            fork = next((at for at, (a, b) in enumerate(zip(source, target)) if a != b), None)
            if fork is not None:
                graph[source[: fork + 1]][target[: fork + 1]].add(item)
        while True:
            try:
                TopologicalSorter(graph).prepare()
                return
            except CycleError as error:
                ring = error.args[1][::-1]
            steps = list(pairwise(ring))
            yield "".join(f"{'::'.join(a)} -[{', '.join(sorted(graph[a][b])[:5])}]-> " for a, b in steps) + ring[0][-1]
            a, b = min(steps, key=lambda step: len(graph[step[0]][step[1]]))
            del graph[a][b]


def main(folders: list[Path]) -> int:
    faults = []
    for folder in folders:
        crate = Crate(next(root for name in ("lib.rs", "main.rs") if (root := folder / "src" / name).exists()))
        print(f"{crate.lines:6} lines  {folder}")
        faults += [f"{folder}: cycle: {cycle}" for cycle in crate.cycles()]
        if crate.lines > MAX_LINES:
            faults.append(f"{folder}: more than {MAX_LINES} lines without its tests")
    print(*faults, sep="\n", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]] or [Path(), *sorted(Path("crates").iterdir())]))
