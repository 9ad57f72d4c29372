"""The file that holds a baseline: JSON if it is named so, and else YAML."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tooldrill.mockserver.support import outfile, values, yamlfile
from tooldrill.mockserver.support.errors import FileError, nearest

FORMAT = 1
_MOST_BYTES = 2 * 2**20
_MARK = "tooldrill_baseline"
_HEADING = "# The causes that tooldrill lets pass. --update-baseline writes this file again.\n"
_TEXTS = ("check", "severity", "file", "function", "code", "exception", "topic")
_LISTS = ("when", "seen_in")


@dataclass(frozen=True, slots=True, order=True)
class Cause:
    """What identifies a bug from one run to the next. It has no line number, id or marker."""

    check: str
    severity: str = "error"
    file: str = ""  # these four are those of a crash
    function: str = ""
    code: str = ""
    exception: str = ""
    topic: str = ""  # these two are those of any other finding
    when: tuple[str, ...] = ()


class Drill(NamedTuple):
    audit: str  # pytest's id for the test, or "audit" on the command line
    name: str


@dataclass(slots=True)
class Contents:
    causes: dict[Cause, set[str]] = field(default_factory=dict)  # with the runs that showed each
    passed: set[Drill] = field(default_factory=set)  # those that showed nothing


def entry_of(cause: Cause, seen_in: Iterable[str] = ()) -> dict[str, Any]:
    """Write a cause as the file has it, without what is empty or the default."""
    entry = {**asdict(cause), "when": list(cause.when), "seen_in": sorted(seen_in)}
    return {k: v for k, v in entry.items() if v and (k, v) != ("severity", "error")}


def cause_of(entry: Mapping[str, Any]) -> Cause:
    texts = {key: " ".join(entry[key].split()) for key in _TEXTS if key in entry}
    return Cause(**texts, when=tuple(entry.get("when", ())))


def read(path: Path) -> Contents:
    """Read a baseline. Raise FileError for a file that is damaged, too large or of another kind."""
    content = yamlfile.read_bytes(str(path), _MOST_BYTES)
    # Only a damaged baseline is parsed, to get the parser's message.
    if _MARK.encode() not in content.replace(b"\0", b"") and not content.startswith(
        yamlfile.LFS_POINTER
    ):
        what = "is not a baseline" if content.strip() else "is empty"
        raise FileError(str(path), f"{what}. tooldrill writes one with --update-baseline")
    document = yamlfile.Document(str(path), content)
    if document.doubt:
        raise document.doubt
    return _Reader(document).contents()


class _Reader:
    def __init__(self, document: yamlfile.Document) -> None:
        self._document = document

    def contents(self) -> Contents:
        top = self._document.data
        if not isinstance(top, dict) or _MARK not in top:
            raise self._error([], f"is not a baseline: it has no `{_MARK}` at its top")
        if str(top[_MARK]) != str(FORMAT):
            cause = f"this release reads baseline format {FORMAT}, not {top[_MARK]!r}"
            raise self._error([_MARK], cause)
        self._check_keys(top, [], (_MARK, "causes", "passed"), required=("causes", "passed"))
        entries, passed = top["causes"] or [], top["passed"] or {}
        if not isinstance(entries, list):
            raise self._error(["causes"], "`causes` must be a list")
        if not isinstance(passed, dict):
            raise self._error(["passed"], "`passed` must have a list of drills for each audit")
        found = Contents()
        for index, entry in enumerate(entries):
            self._check_entry(entry, ["causes", index])
            found.causes.setdefault(cause_of(entry), set()).update(entry["seen_in"])
        for audit, names in passed.items():
            self._check_names(names, ["passed", audit])
            found.passed.update(Drill(audit, name) for name in names)
        return found

    def _check_entry(self, entry: Any, where: yamlfile.Where) -> None:
        if not isinstance(entry, dict):
            raise self._error(where, "a cause must have keys, such as `check`")
        self._check_keys(entry, where, (*_TEXTS, *_LISTS), required=("check", "seen_in"))
        for key, value in entry.items():
            if key in _LISTS:
                self._check_names(value, [*where, key])
            elif not isinstance(value, str):
                raise self._error([*where, key], f"`{key}` must be text; put it in quotes")
        if entry.get("severity", "error") not in ("error", "warning"):
            raise self._error([*where, "severity"], "`severity` must be error or warning")

    def _check_keys(
        self,
        mapping: dict[str, Any],
        where: yamlfile.Where,
        known: tuple[str, ...],
        required: tuple[str, ...],
    ) -> None:
        for key in mapping:
            if key not in known:
                cause = f"unknown key {values.clip(key, 60)!r}. {nearest(key, known)}"
                raise self._error([*where, key], cause)
        for key in required:
            if key not in mapping:
                raise self._error(where, f"`{key}` is missing. The file may have been cut short")

    def _check_names(self, names: Any, where: yamlfile.Where) -> None:
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise self._error(where, f"`{where[-1]}` must be a list of texts")

    def _error(self, where: yamlfile.Where, cause: str) -> FileError:
        return FileError(self._document.path, cause, self._document.line(where))


def write(path: Path, contents: Contents) -> None:
    entries = [entry_of(cause, contents.causes[cause]) for cause in sorted(contents.causes)]
    passed: dict[str, list[str]] = {}
    for audit, name in sorted(contents.passed):
        passed.setdefault(audit, []).append(name)
    if path.suffix.lower() == ".json":  # a line for each cause, so that a diff shows whole ones
        rows = ",".join(f"\n    {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
        last = json.dumps(passed, ensure_ascii=False)
        text = f'{{\n  "{_MARK}": {FORMAT},\n  "causes": [{rows}\n  ],\n  "passed": {last}\n}}\n'
    else:
        top = {_MARK: FORMAT, "causes": entries, "passed": passed}
        text = _HEADING + yamlfile.dump(top, inline_lists=True)
    kind = outfile.Kind("a baseline", lambda existing, _: bool(read(existing)))
    outfile.write(path, values.encode(text), kind)
