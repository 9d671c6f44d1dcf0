"""Checks the layout: which crates may depend on which, and that no modules import each other in a circle.

A name is followed through re-exports to the file that defines it. Unit tests do not count.
"""

import graphlib
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
TASK_CRATE = {"input", "device-actors", "core"}
# For each folder, the workspace's crates that it may depend on, without their prefix.
ALLOWED: dict[str, set[str]] = {
    "input": set(),
    "policies": {"input"},
    "device-actors": set(),
    "algorithms/core": {"input", "device-actors"},
    "algorithms/codegen": {"input"},
    "algorithms/models": {"input", "codegen"},
    "algorithms/ensembles": TASK_CRATE | {"codegen", "models"},
    "algorithms/linalg": TASK_CRATE,
    "algorithms/arrays": TASK_CRATE | {"codegen"},
    "scheduler": TASK_CRATE | {"policies", "models", "ensembles", "linalg", "arrays"},
    "files": {"clotilla", "input"},
    "cli": {"clotilla", "files"},
    "python": {"clotilla", "files", "cli"},
}
USE = re.compile(r"\buse\s+([\w\s:{},*]+);")
PATH = re.compile(r"(?<![\w.])(?<!::)\w+(?:::\w+)*")
NOT_CODE = re.compile(r"""'\\?.'|"(?:\\.|[^"\\])*"|//[^\n]*|#\[cfg\(test\)\]\s*mod \w+ \{.*""", re.DOTALL)

Module = tuple[str, ...]


def imports(tree: str) -> Iterator[tuple[str, Module]]:
    """Each name that a `use` brings into scope, with its path."""
    prefixes: list[Module] = [()]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = text.strip().partition(" as ")
        parts = prefixes[-1] + tuple(part for part in path.split("::") if part)
        if delimiter == "{":
            prefixes.append(parts)
            continue
        if path:
            parts = parts[:-1] if path == "self" else parts
            yield alias or parts[-1], parts
        if delimiter == "}":
            prefixes.pop()


class Crate:
    def __init__(self, folder: Path) -> None:
        self.code: dict[Module, str] = {}
        self.names: dict[Module, dict[str, Module]] = {}
        for file in (folder / "src").rglob("*.rs"):
            parts = file.relative_to(folder / "src").with_suffix("").parts
            module = parts[:-1] if parts[-1] == "mod" or parts in [("lib",), ("main",)] else parts
            if "tests" not in module:
                code = NOT_CODE.sub(" ", file.read_text(encoding="utf-8"))
                self.names[module] = dict(name for tree in USE.findall(code) for name in imports(tree))
                self.code[module] = USE.sub(" ", code)

    def definer(self, module: Module, path: Module) -> Module:
        """The module that defines what `path` names in `module`. Other crates' names stay in `module`."""
        for place, part in enumerate(path):
            imported = self.names[module].get(part)
            if part in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[part]
            elif (*module, part) in self.code:
                module = (*module, part)
            elif imported and imported[0] != part:
                return self.definer(module, imported + path[place + 1 :])
            else:
                break
        return module

    def dependencies(self, module: Module) -> set[Module]:
        """The other modules whose items the code of `module` names."""
        paths = {tuple(path.split("::")) for path in PATH.findall(self.code[module])}
        # A lone word counts only if it was imported: it may be a variable with the name of a module.
        named = {path for path in paths if len(path) > 1 or path[0] in self.names[module]}
        return {self.definer(module, path) for path in named} - {module}


def faults(folder: str) -> Iterator[str]:
    manifest = tomllib.loads((ROOT / folder / "Cargo.toml").read_text(encoding="utf-8"))
    used = {name.removeprefix("clotilla-") for name in manifest["dependencies"] if name.startswith("clotilla")}
    yield from (f"{folder} must not depend on {name}" for name in sorted(used - ALLOWED[folder]))
    crate = Crate(ROOT / folder)
    graph = {module: crate.dependencies(module) for module in sorted(crate.code)}
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle: list[Module] = error.args[1][::-1]
            yield f"{folder}: " + " imports ".join("::".join(module) or "the root" for module in circle)
            graph[circle[0]].remove(circle[1])


if __name__ == "__main__":
    found = [fault for folder in sys.argv[1:] or ALLOWED for fault in faults(folder)]
    sys.exit("\n".join(found) or None)
