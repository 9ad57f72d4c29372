"""Reads the errors that Node.js prints."""

from __future__ import annotations

import re
from urllib.parse import unquote

from .raised import Frame, Raised, line_of, source_of

_FRAME = re.compile(
    r"    at (?:async )?(?:(?P<function>.*?) \()?"
    r"(?:(?P<file>[^()]*?):(?P<line>\d+):(?P<column>\d+)|<anonymous>|native|index \d+)\)?(?: \{)?"
)
_ERROR = re.compile(r"(?P<name>[A-Za-z_$][\w$]*)(?: \[(?P<base>[\w$]+)\])?(?:: (?P<message>.*))?")
_LOGGED_AFTER = re.compile(r"\S.*? (?=[A-Z]\w*: )")  # as in console.error("Failed:", error)
_THROWN_AT = re.compile(r"^(?P<file>\S.*):(?P<line>\d+)\n(?P<code>.*)\n[ \t]*\^+ *$", re.MULTILINE)
_VERSION_LINE = re.compile(r"^Node\.js v\d+", re.MULTILINE)  # only after an uncaught error
_MESSAGE_LINES = 200
_CODE_CHARS = 200  # a bundle's one line is the whole program


def read(text: str) -> list[Raised]:
    """Return each error in the text.

    Those inside another's dump are indented further, and left out.
    """
    if "\n    at " not in text:
        return []
    thrown = list(_THROWN_AT.finditer(text))
    if thrown:  # the farewell may be missing: Node.js exits before a pipe has taken a long dump
        return _errors(text[thrown[-1].end() :].splitlines(), thrown[-1])[:1]
    errors = _errors(text.splitlines(), None)
    for error in errors:
        error.logged = not (error is errors[-1] and _VERSION_LINE.search(text))
    return errors


def _errors(lines: list[str], thrown: re.Match[str] | None) -> list[Raised]:
    errors, start, at = [], 0, 0
    while at < len(lines):
        if not _FRAME.fullmatch(lines[at]):
            at += 1
            continue
        above = lines[max(start, at - _MESSAGE_LINES) : at]
        stack: list[re.Match[str]] = []
        while at < len(lines) and lines[at].startswith(("    at ", "    ... ")):
            stack += filter(None, [_FRAME.fullmatch(lines[at])])
            at += 1
        start = at
        # An uncaught error's text comes first. Above a logged one there may be anything.
        if error := _named(above, range(len(above))[:: 1 if thrown else -1]):
            error.frames = [_frame(found) for found in reversed(stack)]
            error.explicit = _is_explicit(stack, error.frames[-1], thrown)
            errors.append(error)
    return errors


def _named(lines: list[str], order: range) -> Raised | None:
    for index in order:
        line = lines[index]
        prefix = _LOGGED_AFTER.match(line) if order.step < 0 else None
        if found := _ERROR.fullmatch(line[prefix.end() :] if prefix else line):
            message = "\n".join([found["message"] or "", *lines[index + 1 :]]).strip()
            return Raised(found["name"], message, bases=[found["base"]] if found["base"] else [])
    return None


def _path(file: str) -> str:
    return unquote(file.removeprefix("file://")) if file.startswith("file://") else file


def _frame(found: re.Match[str]) -> Frame:
    place = "  " + found[0].removesuffix(" {").strip()
    file = _path(found["file"] or "node:native")
    return Frame(file, int(found["line"] or 0), found["function"] or "", place=place)


def _is_explicit(
    stack: list[re.Match[str]], top: Frame, thrown: re.Match[str] | None
) -> bool | None:
    """Say whether the app made the error on purpose. Its stack then begins at a `new`."""
    if top.file.startswith("node:"):
        return False
    code = line_of(source_of(top.file), top.line)
    if not code and thrown and (_path(thrown["file"]), int(thrown["line"])) == (top.file, top.line):
        code = thrown["code"]
    if not code:
        return None
    column = int(stack[0]["column"]) - 1
    before, there = code[max(0, column - _CODE_CHARS) : column], code[column : column + _CODE_CHARS]
    made = re.match(r"new |throw |super\(|\w*Error\(|(Error\.)?captureStackTrace", there)
    return bool(made or re.search(r"\b(throw|new) +$", before))
