"""Reads the imports that an app begins with, without running any of its code.

The list ends at the first statement that could do anything else. So a process that has run these
imports is where the app's own process would be at that statement.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder

from .shareable import is_shareable

_LITERAL = (ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Load)


class _DoesMore(Exception):
    """The next statement may do more than import."""


def first_path(form: str, main: str) -> list[str]:
    """Return what Python will put at the front of `sys.path`, once it has started."""
    if getattr(sys.flags, "safe_path", False):
        return []
    return [{"-c": "", "-m": os.getcwd()}.get(form, os.path.dirname(os.path.realpath(main)))]


def imports(form: str, main: str) -> list[str]:
    """Return the app's first import statements, in order.

    `form` is "-c", "-m", or "" where `main` is a script.
    """
    reader = _Reader()
    found: list[str] = []
    # Code that we cannot read is left to Python, which will report it in each run.
    with contextlib.suppress(Exception):
        if form == "-m":
            statements = reader.of_main_module(main)
        else:
            statements = reader.of_source(main if form == "-c" else _source(main), "")
        for statement in statements:
            found.append(statement)
    return found


def _source(file: str) -> bytes:
    if not os.path.isfile(file):  # reading a pipe would take the app's code away
        raise _DoesMore
    with open(file, "rb") as opened:
        return opened.read()


class _Reader:
    """Follows imports into modules that cannot be shared, since those begin with imports too."""

    def __init__(self) -> None:
        self._read: set[str] = set()

    def of_main_module(self, name: str) -> Iterator[str]:
        chain = _specs(name)
        if chain[-1].submodule_search_locations is not None:
            chain = _specs(f"{name}.__main__")
        for spec in chain:
            yield from self._of_module(spec)

    def of_source(self, source: str | bytes, package: str) -> Iterator[str]:
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._of_import(alias.name, f"import {alias.name}", [])
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                names = [alias.name for alias in node.names]
                statement = f"from {module} import {', '.join(names)}"
                yield from self._of_import(module, statement, names)
            elif not _does_nothing(node):
                raise _DoesMore

    def _of_import(self, module: str, statement: str, names: list[str]) -> Iterator[str]:
        top = _specs(module.partition(".")[0])[0]
        # A namespace package may hold a known library, or be a folder of the app's.
        chain = [top] if top.origin else _specs(module)
        if not top.origin:
            chain += [spec for name in names if (spec := _child(chain[-1], name))]
        if all(map(is_shareable, chain)):
            yield statement
            return
        chain = _specs(module)
        chain += [spec for name in names if (spec := _child(chain[-1], name))]
        for spec in chain:
            yield from self._of_module(spec)
        if "*" in names:  # `__all__` may name further modules
            raise _DoesMore

    def _of_module(self, spec: ModuleSpec) -> Iterator[str]:
        if spec.origin is None or spec.name in self._read:
            return
        if not spec.origin.endswith(".py"):
            raise _DoesMore
        self._read.add(spec.name)
        yield from self.of_source(_source(spec.origin), spec.parent or "")


def _specs(name: str) -> list[ModuleSpec]:
    """Return the specs of a module's packages and its own, without importing anything."""
    top, *parts = name.split(".")
    chain = [importlib.util.find_spec(top)]
    for part in parts:
        chain.append(chain[-1] and _child(chain[-1], part))
    if chain[-1] is None:
        raise _DoesMore
    return [spec for spec in chain if spec]


def _child(package: ModuleSpec, name: str) -> ModuleSpec | None:
    folders = list(package.submodule_search_locations or ())
    return PathFinder.find_spec(f"{package.name}.{name}", folders)


def _does_nothing(node: ast.stmt) -> bool:
    """Say whether this is a docstring, or gives a name to a literal."""
    if isinstance(node, ast.Assign):
        if not all(isinstance(name, ast.Name) and name.id != "__path__" for name in node.targets):
            return False
    elif not isinstance(node, ast.Expr):
        return False
    return all(isinstance(part, _LITERAL) for part in ast.walk(node.value))
