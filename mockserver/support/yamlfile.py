"""Reading YAML and JSON files within limits, and writing YAML for people to read."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml

from . import limits
from .errors import FileError

Where = Sequence[str | int]  # keys and indexes, from the top of a file

LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_CONFLICT = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*+)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$")
_WORDS: dict[str, Any] = {"": None, "~": None}
for _word, _value in (("null", None), ("true", True), ("false", False)):
    _WORDS.update(dict.fromkeys((_word, _word.title(), _word.upper()), _value))
_PLAIN = "?"  # the tag of a node that was written with none
_TEXT_TAGS = ("!", "str", "python/str", "python/unicode")
# The last three are how vcrpy has stored bodies. They are read as plain data.
_COLLECTION_TAGS = (
    *(_PLAIN, "map", "seq", "python/tuple"),
    *("python/object/new:_io.BytesIO", "python/object/apply:builtins.iter"),
)
# vcrpy stores the names of aiohttp's headers as a call to multidict's kind of string.
_HEADER_NAME_TAG = re.compile(r".*python/object/(apply|new):multidict\.[\w.]*istr")
_PASTED = {
    "```": "Remove the Markdown code fence.",
    "\xa0": "There is a no-break space here or on the line before: type a plain one.",
    "\u3000": "There is a full-width space here or on the line before: type a plain one.",
    **dict.fromkeys("“‘", "Use straight quotes, not curly ones."),
}
# Bare text that has a pasted space at either end, or is all in curly quotes.
_DOUBTFUL = re.compile(r"[\xa0\u3000].*|.*[\xa0\u3000]|“[^”]*”|‘[^’]*’", re.DOTALL)
_TOO_LONG = f"has a number of over {limits.DIGITS:,} digits. Send it in `raw_args`, or as text"
_ADVICE = {
    "mapping values are not": 'Put text that holds ": " in quotes, and check the indentation.',
    "cannot start any token": "Indent with spaces, not tabs. Quote text that starts with @ or `.",
    "tab character": "Indent with spaces, not tabs.",
    "expected ',' or '": 'Close each { and [, and quote a reference inside them: "${tool.key}".',
    "unknown escape": "Inside double quotes, write a backslash twice.",
    "expected hex": "Inside double quotes, write a backslash twice.",
    "expected key": "Check the indentation, and the quotes on this line.",
    "expected '-'": "Check the indentation.",
    "another document": "Keep one document in a file.",
}


class _Untyped:
    def resolve(self, kind: object, value: object, implicit: object) -> str:
        return _PLAIN


class _Composer(_Untyped, yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader):  # type: ignore[misc]
    pass


class _SurrogateComposer(_Untyped, yaml.BaseLoader):
    """A slow composer that accepts JSON's escapes for surrogates, unlike libyaml."""

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return node


class Document:
    """A file's data. Scalars are typed as in JSON, so `no`, `12:30` and dates stay strings."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self._content = path, content
        self._budget = limits.ALIAS_NODES + len(self._content)
        self._root: yaml.Node | None = None
        self.doubt: FileError | None = None  # valid YAML, but hardly what a person meant
        self._refuse_leftovers_of_git()
        try:
            self.data = self._json() if path.lower().endswith((".json", ".har")) else self._yaml()
        except RecursionError:
            raise FileError(path, f"nests deeper than {limits.DEPTH} levels") from None

    def _refuse_leftovers_of_git(self) -> None:
        content = self._content
        if content.startswith(LFS_POINTER):
            cause = "is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`"
            raise FileError(self.path, cause)
        if (b"<<<<<<<" in content or b">>>>>>>" in content) and (
            found := _CONFLICT.search(content)
        ):
            cause = "has the marker of a merge conflict. Resolve it, or keep one side with git"
            raise FileError(self.path, cause, content.count(b"\n", 0, found.start()) + 1)

    def _json(self) -> Any:
        try:
            data = json.loads(self._content, object_pairs_hook=self._unique)
        except json.JSONDecodeError as error:
            advice = self._pasted(error.lineno) or "JSON has no comments and no trailing commas."
            cause = f"is not valid JSON: {error.msg}. {advice}" if error.doc.strip() else "is empty"
            raise FileError(self.path, cause, error.lineno) from None
        except UnicodeDecodeError:
            raise FileError(self.path, "is not UTF-8 text; save it as UTF-8") from None
        except ValueError:
            raise FileError(self.path, _TOO_LONG) from None
        if too_deep(data):
            raise RecursionError
        return data

    def _unique(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            twice = next(a for a, b in zip(keys, keys[1:], strict=False) if a == b)
            raise FileError(self.path, f"the key {twice!r} is given twice")
        return mapping

    def _yaml(self) -> Any:
        try:
            self._root = _compose(self._content)
        except yaml.reader.ReaderError as error:
            line = self._content.count(b"\n", 0, error.position) + 1
            cause = f"is not UTF-8 text ({error.reason}); save it as UTF-8"
            raise FileError(self.path, cause, line) from None
        except yaml.MarkedYAMLError as error:
            clauses = [error.problem or "", error.context or ""]
            problem = " ".join(clauses[::-1] if clauses[0].startswith("but ") else clauses).strip()
            advice = next((text for key, text in _ADVICE.items() if key in problem), "")
            unclosed = "end of stream" in problem or "expected ':'" in problem
            mark = error.context_mark if unclosed else error.problem_mark
            line = mark.line + 1 if mark else 1
            cause = f"is not valid YAML: {problem}. {self._pasted(line) or advice}".strip()
            raise FileError(self.path, cause, line) from None
        except (ValueError, OverflowError):
            raise FileError(self.path, "has a \\U escape for which there is no character") from None
        return self._root and self._value(self._root, 0)

    def _pasted(self, line: int) -> str:
        """Give advice if this line or the one before looks pasted from a web page."""
        near = b"".join(self._content.split(b"\n", line)[max(0, line - 2) : line])
        return next((text for mark, text in _PASTED.items() if mark.encode() in near), "")

    def _fail(self, node: yaml.Node, cause: str) -> FileError:
        return FileError(self.path, cause, node.start_mark.line + 1)

    def _value(self, node: yaml.Node, depth: int) -> Any:
        node = _unwrapped(node)
        scalar = isinstance(node, yaml.ScalarNode)
        self._budget -= 1 + (len(node.value) // 100 if scalar else 0)
        if self._budget < 0:
            raise self._fail(node, f"its aliases expand to over {limits.ALIAS_NODES:,} values")
        if depth > limits.DEPTH:
            raise self._fail(node, f"nests deeper than {limits.DEPTH} levels")
        tag = node.tag.removeprefix("tag:yaml.org,2002:")
        if scalar:
            return self._scalar(node, tag)
        if tag not in _COLLECTION_TAGS:
            raise self._fail(node, f"the tag {tag!r} is not plain data, so it is not loaded")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, depth + 1) for item in node.value]
        return self._mapping(node, depth)

    def _scalar(self, node: Any, tag: str) -> Any:
        text = node.value
        if tag in (_PLAIN, "int", "float", "bool", "null"):
            if tag == _PLAIN and node.style:
                return text
            self._check_typing(node)
            try:
                return json.loads(text) if _NUMBER.match(text) else _WORDS.get(text, text)
            except ValueError:
                raise self._fail(node, _TOO_LONG) from None
        if tag in _TEXT_TAGS:
            return text
        if tag not in ("binary", "!binary"):
            cause = f"the tag {tag!r} is not loaded. If it is text, put it in quotes"
            raise self._fail(node, cause)
        try:
            return base64.b64decode(text)
        except ValueError:
            raise self._fail(node, "this binary value is not base64") from None

    def _check_typing(self, node: yaml.Node) -> None:
        if self.doubt is None and not node.value.isascii() and _DOUBTFUL.fullmatch(node.value):
            mark = node.value[0] if node.value[0] in _PASTED else node.value[-1]
            cause = f"{node.value[:40]!r} would be taken as it is. {_PASTED[mark]}"
            self.doubt = self._fail(node, f"{cause} To keep it, put it in straight quotes.")

    def _mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for written_key, child in node.value:
            key = _unwrapped(written_key)
            if not isinstance(key, yaml.ScalarNode):
                raise self._fail(key, "a key must be text. Quote text that starts with { or [")
            if bare := not key.style:
                self._check_typing(key)
            value = self._value(child, depth + 1)
            if key.value in mapping:
                advice = "Remove one or, if these are two steps, start each with a dash."
                raise self._fail(key, f"the key {key.value!r} is given twice. {advice}")
            if bare and value is None and child.value == "" and getattr(node, "flow_style", False):
                advice = "Put a space after each colon, and quote text that holds a comma."
                advice = self._pasted(key.start_mark.line + 1) or advice
                raise self._fail(key, f"{key.value!r} has no value. {advice}")
            if bare and key.value == "<<":
                for base in reversed(value) if isinstance(value, list) else [value]:
                    merged.update(base if isinstance(base, dict) else {})
            else:
                mapping[key.value] = value
        return {**merged, **mapping}

    def _node(self, where: Where) -> tuple[yaml.Node | None, bool]:
        """Return the node nearest to a place, and whether it is exactly there."""
        if self._root is None and self._content:
            try:  # JSON's parser keeps no positions, but nearly all JSON is also YAML
                self._root = _compose(self._content.expandtabs(1))
            except (yaml.YAMLError, RecursionError):
                self._content = b""
        node = self._root
        for step in where:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
            elif not isinstance(node, yaml.MappingNode):
                return node, False
            elif pair := next((pair for pair in node.value if pair[0].value == step), None):
                node = pair[0] if step is where[-1] and pair[1].id != "scalar" else pair[1]
            else:
                return node, False
        return node, True

    def line(self, where: Where) -> int | None:
        node, _ = self._node(where)
        return node.start_mark.line + 1 if node else None

    def spelling(self, where: Where) -> str | None:
        """Return a scalar as it was typed: `1.10`, not 1.1."""
        node, exact = self._node(where)
        return node.value if exact and isinstance(node, yaml.ScalarNode) else None


def _unwrapped(node: yaml.Node) -> yaml.Node:
    """Return the text of a header name that vcrpy stored as an object, or else the node."""
    if node.tag == _PLAIN or not _HEADER_NAME_TAG.fullmatch(node.tag):
        return node
    arguments = node
    if isinstance(node, yaml.MappingNode):  # the pure-Python multidict also stores a state
        arguments = next((value for key, value in node.value if key.value == "args"), node)
    if isinstance(arguments, yaml.SequenceNode) and len(arguments.value) == 1:
        text: yaml.Node = arguments.value[0]
        return text
    return node


def _compose(content: bytes) -> yaml.Node | None:
    depth, composer = 0, cast(Any, _Composer)
    try:
        for event in yaml.parse(content, composer):  # the composer would overflow the C stack
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.DEPTH:
                raise RecursionError
    except yaml.scanner.ScannerError as error:
        if "Unicode character escape" not in str(error.problem):
            raise
        composer = _SurrogateComposer
    node: yaml.Node | None = yaml.compose(content, composer)
    return node


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEPTH + 1):
        inner = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        ]
        if not (level := [item for items in inner for item in items]):
            return False
    return True


def read_bytes(path: str, limit: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size or limit  # a pipe has none
            content = file.read(min(size, limit) + 1)
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None
    if len(content) > limit:
        raise FileError(path, f"is over the limit of {limit >> 20} MiB")
    return content


class _Dumper(yaml.SafeDumper):  # not the C one, which escapes emoji and so loses block style
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None
    if re.search("[\x85\u2028\u2029]", text):
        style = '"'  # YAML takes these for line ends
    elif not style and _DOUBTFUL.fullmatch(text):
        style = "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NUMBER, list("-0123456789"))


def dump(data: Any, *, inline_lists: bool = False) -> str:
    """Write YAML. With `inline_lists`, a list of plain values is written in brackets."""
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": 2**30}
    if inline_lists:
        options.update(default_flow_style=None, width=100)
    text: str = yaml.dump(data, Dumper=_Dumper, **options)
    return text
