"""Reads the app's source code."""

from __future__ import annotations

import ast
import inspect
import os
import textwrap
from collections.abc import Collection, Iterable
from pathlib import Path
from types import FunctionType


def nodes_of(function: FunctionType) -> list[ast.AST]:
    """Return every node of a function's syntax tree, or none if its source cannot be read."""
    # `inspect` would look through a wrapper. Given code, it resolves the path of every module.
    subject = function.__code__ if hasattr(function, "__wrapped__") else function
    try:
        return list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(subject)))))
    except (OSError, SyntaxError, ValueError):
        return []


def branch_on(names: Collection[str], files: Iterable[str]) -> str:
    """Return the place of an `if` or a `case` that tests for one of the names and makes a call."""
    for file in sorted(files):
        try:
            source = Path(file).read_bytes() if os.path.isfile(file) else b""
            mentions = any(name.encode() in source for name in names)
            nodes = list(ast.walk(ast.parse(source))) if mentions else []
        except (OSError, SyntaxError, ValueError):
            continue
        for node in nodes:
            test = getattr(node, "test", None) or getattr(node, "pattern", None)
            body = getattr(node, "body", [])
            if test and _has_text(test, names) and _makes_a_call(body):
                return f"{os.path.basename(file)}:{test.lineno}"
    return ""


def _has_text(test: ast.AST, texts: Collection[str]) -> bool:
    return any(isinstance(each, ast.Constant) and each.value in texts for each in ast.walk(test))


def _makes_a_call(body: ast.AST | list[ast.AST]) -> bool:
    parts = body if isinstance(body, list) else [body]
    called = (each.func for part in parts for each in ast.walk(part) if isinstance(each, ast.Call))
    return any(getattr(function, "id", "") not in ("print", "input") for function in called)
