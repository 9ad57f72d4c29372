"""Code that hands a function's calls to the spy, and looks like the function's own.

It has the same parameters, local and free names, flags, file and line. Signatures, `co_varnames`,
closures and source therefore read as before, and Python itself refuses arguments that do not fit.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any

_MARK = "<tooldrill spy>"
_COPIED = (
    *("co_name", "co_qualname", "co_filename", "co_firstlineno", "co_flags"),
    *("co_names", "co_varnames", "co_nlocals", "co_freevars"),
)
_SHAPE = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE


def is_stand_in(function: object) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_consts[-1:] == (_MARK,)


def stand_in(real: CodeType, run: Callable[..., Any], on_error: Callable[[], None]) -> CodeType:
    """Return code that looks like `real`, and calls `run` with each parameter's value in order."""
    ours = _template(
        real.co_argcount,
        real.co_posonlyargcount,
        real.co_kwonlyargcount,
        len(real.co_freevars),
        real.co_flags & _SHAPE,
    )
    given: dict[object, object] = {"run": run, "on_error": on_error}
    constants = (*(given.get(constant, constant) for constant in ours.co_consts), _MARK)
    looks = {name: getattr(real, name) for name in _COPIED if hasattr(real, name)}
    return ours.replace(co_consts=constants, **looks)


@cache
def _template(positional: int, only: int, keywords: int, free: int, flags: int) -> CodeType:
    """Compile a stand-in with parameters of this shape.

    It reaches the spy through constants, since the globals and the closure are the app's.
    """
    first = [f"p{index}" for index in range(positional)]
    named = [f"k{index}" for index in range(keywords)]
    rest = ["rest"] if flags & inspect.CO_VARARGS else []
    more = ["more"] if flags & inspect.CO_VARKEYWORDS else []
    parameters = [*first[:only], *(["/"] if only else []), *first[only:]]
    parameters += ["*rest"] if rest else ["*"] if named else []
    parameters += [*named, *(["**more"] if more else [])]
    closure = ", ".join(f"f{index}" for index in range(free))
    define, wait = ("async def", "await") if flags & inspect.CO_COROUTINE else ("def", "")
    # The `or` keeps the compiler from warning that a string cannot be called.
    tree = ast.parse(
        f"def outer({closure}):\n"
        f"    {define} tool({', '.join(parameters)}):\n"
        f"        if False: ({closure})\n"
        f"        try: return {wait} ('run' or 0)({', '.join(first + named + rest + more)})\n"
        f"        except: ('on_error' or 0)(); raise\n"
    )
    for node in ast.walk(tree):  # all on the line where the real function starts
        vars(node).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    code = compile(tree, _MARK, "exec")
    for _ in ("outer", "tool"):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code
