"""An exception, and where it came from."""

from __future__ import annotations

import builtins
import dis
import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

_RAISE = re.compile(r"(?:^|[:;]\s*)raise\b\s*(?:\w+\.)*(?P<named>\w*)")
_CAUSES = 8


@dataclass(slots=True)
class Frame:
    file: str
    line: int
    function: str
    code: str = ""
    column: int | None = None  # where in `code` it failed, if that is known
    place: str = ""  # as its language writes it, where that is not Python

    def __str__(self) -> str:
        place = self.place or f'File "{self.file}", line {self.line}, in {self.function}'
        return f"{place}\n  {self.code}".rstrip()


@dataclass(slots=True)
class Raised:
    name: str  # of its class, as a traceback gives it
    message: str = ""
    frames: list[Frame] = field(default_factory=list)  # the innermost is the last
    explicit: bool | None = None  # a `raise` or a `throw` made it. None: there is no source to see
    cause: Raised | None = None
    members: list[Raised] = field(default_factory=list)  # of a group, with no groups among them
    bases: Sequence[str] = ()  # the classes that it inherits from, where they are known
    logged: bool = False  # the app caught it, and only printed it


def source_of(file: str) -> str:
    """Return a file's text, or "" if there is no such file."""
    try:
        return Path(file).read_text("utf-8", "replace") if Path(file).is_file() else ""
    except (OSError, ValueError):
        return ""


def line_of(source: str, number: int) -> str:
    return "".join(source.split("\n")[number - 1 : number])


def class_name(cls: type) -> str:
    bare = cls.__module__ in ("builtins", "__main__")
    return cls.__qualname__ if bare else f"{cls.__module__}.{cls.__qualname__}"


def is_explicit(name: str, frame: Frame) -> bool | None:
    """Say whether this line of Python raised the exception itself, rather than failed."""
    built_in = hasattr(builtins, name)
    if not frame.code:
        # The interpreter raises only its own classes, and native code names its module.
        return None if built_in or "." in name.rpartition("<locals>.")[2] else True
    if frame.column is not None:
        return bool(_RAISE.match(frame.code[frame.column :]))
    found = _RAISE.search(frame.code)
    # In `raise Refused(reply["why"])`, a KeyError is an accident.
    return bool(
        found and not (built_in and found["named"][:1].isupper() and found["named"] != name)
    )


def of_exception(error: BaseException, causes: int = _CAUSES) -> Raised:
    frames = [
        Frame(f.filename, f.lineno or 0, f.name, (f.line or "").strip())
        for f in traceback.extract_tb(error.__traceback__)
    ]
    try:
        message = str(error)
    except Exception:
        message = ""
    found = Raised(class_name(type(error)), message, frames)
    found.bases = [class_name(base) for base in type(error).__mro__[1:]]
    if error.__traceback__:
        asserted = isinstance(error, AssertionError) and frames[-1].code.startswith("assert")
        found.explicit = _ends_in_raise(error.__traceback__) and not asserted
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause and causes:
        found.cause = of_exception(cause, causes - 1)
    if isinstance(error, BaseExceptionGroup):
        members = [of_exception(member, causes) for member in error.exceptions]
        found.members = [leaf for member in members for leaf in member.members or [member]]
    return found


def _ends_in_raise(trace: TracebackType) -> bool:
    while trace.tb_next:
        trace = trace.tb_next
    return dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
