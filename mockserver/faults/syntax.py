"""Arguments that are not a JSON object."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tooldrill.mockserver.model import Call, Flaw, Reply, Request
from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.support import values

from .fault import CannotApply, Fault, with_call, with_json

_Arguments = dict[str, Any]


def flaw_of(call: Call, request: Request) -> Flaw | None:
    """Say why a call must not be run as it stands, if so."""
    tool = request.tools.get(call.name)
    if tool is None:
        return "unknown_tool" if request.tools_known or request.tools else None
    if tool.custom or request.form.in_text:
        return None
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return "syntax"
    if not isinstance(arguments, dict):
        return "syntax"
    if validation.problems(tool.parameters or {}, arguments):
        return "schema" if call.arguments else "syntax"
    return None


def arguments_of(call: Call) -> _Arguments:
    arguments = values.read(call.arguments)
    if call.custom or not isinstance(arguments, dict):
        raise CannotApply(f"{call.name} takes text, not JSON")
    return arguments


def with_arguments(
    write: Callable[[_Arguments], str], finish: str | None = None
) -> Callable[[Request, Reply, int], Reply]:
    def apply(request: Request, reply: Reply, index: int) -> Reply:
        call = reply.calls[index]
        faulty = replace(call, arguments=write(arguments_of(call)), meant=call.arguments)
        faulty.flaw = flaw_of(faulty, request)
        reply = with_call(reply, index, faulty)
        # Nothing comes after the token limit.
        return replace(reply, calls=reply.calls[: index + 1], finish=finish) if finish else reply

    return apply


def halved(arguments: _Arguments) -> str:
    text = values.dumps(arguments)
    first = values.dumps(dict(list(arguments.items())[:1]))
    value = values.dumps(next(iter(arguments.values()), ""))
    return text[: max(1, len(first) - 1 - (len(value) + 1) // 2)]


def _nearly_whole(arguments: _Arguments) -> str:
    """Cut the arguments so late that closing them gives valid JSON with a wrong last value."""
    for key, value in reversed(arguments.items()):
        text = values.dumps(value).removesuffix('"')
        if type(value) in (str, int, float) and len(text.lstrip('"-')) > 1:
            rest = {other: v for other, v in arguments.items() if other != key}
            whole = values.dumps({**rest, key: value})[:-1].removesuffix('"')
            return whole[:-1].rstrip(".\\")
    raise CannotApply("no argument is long enough to lose its end")


def _in_a_string(insert: str) -> Callable[[_Arguments], str]:
    def write(arguments: _Arguments) -> str:
        for key, value in arguments.items():
            if isinstance(value, str):
                return values.dumps({**arguments, key: f"{value}\0"}).replace("\\u0000", insert)
        raise CannotApply("no argument is a string")

    return write


def _needing_keys(write: Callable[[_Arguments], str]) -> Callable[[_Arguments], str]:
    def checked(arguments: _Arguments) -> str:
        if not arguments:
            raise CannotApply("the call has no arguments")
        return write(arguments)

    return checked


def _bare_keys(arguments: _Arguments) -> str:
    return "{{" + ",".join(f"{k}:{values.dumps(v)}" for k, v in arguments.items()) + "}}"


def _garbled(arguments: _Arguments) -> str:
    text = values.dumps(arguments)
    return text[len(text) // 2 :] + text[: len(text) // 2]


def _fault(
    name: str,
    summary: str,
    write: Callable[[_Arguments], str],
    finish: str | None = None,
    *,
    default: bool = False,
) -> Fault:
    return Fault(
        name, summary, "bad_call", "syntax", default, with_json, reply=with_arguments(write, finish)
    )


def _text_cut_off(reply: Reply) -> Reply:
    text = reply.text or ""
    return replace(reply, text=text[: len(text) // 2], finish="length")


_dumps = values.dumps
TABLE = [
    replace(
        _fault(
            "cut_off",
            "The token limit cuts the arguments off, or else the text.",
            halved,
            "length",
            default=True,
        ),
        on_text=_text_cut_off,
    ),
    _fault(
        "cut_off_repairable",
        "The token limit cuts the last value short, so that a repair gives a wrong one.",
        _nearly_whole,
        "length",
        default=True,
    ),
    _fault("truncated_json", "The arguments are cut off, in a reply that looks whole.", halved),
    Fault(
        "empty_string",
        "The arguments are an empty string. A tool that needs none should run.",
        "harmless",
        "syntax",
        True,
        with_json,
        reply=with_arguments(lambda _: ""),
    ),
    _fault(
        "not_an_object",
        "The arguments are a JSON array.",
        lambda a: _dumps(list(a.values())),
        default=True,
    ),
    _fault("json_null", "The arguments are the JSON text `null`.", lambda _: "null"),
    _fault("double_encoded", "The arguments are encoded twice.", lambda a: _dumps(_dumps(a))),
    _fault("concatenated", "Two objects follow one another.", lambda a: _dumps(a) * 2),
    _fault("code_fence", "The JSON is in a code fence.", lambda a: f"```json\n{_dumps(a)}\n```"),
    _fault("trailing_prose", "Words follow the JSON.", lambda a: f"{_dumps(a)} Done."),
    _fault("trailing_comma", "A comma ends the object.", lambda a: f"{_dumps(a)[:-1]},}}"),
    _fault("single_quotes", "The arguments are a Python literal.", _needing_keys(repr)),
    _fault("raw_newline", "A string holds a line break as it is.", _in_a_string("\n")),
    _fault("bad_escape", "A string holds an invalid escape.", _in_a_string("\\d")),
    _fault("unescaped_quotes", "A string holds quotes as they are.", _in_a_string(' "a" b')),
    _fault("bare_keys", "Keys have no quotes, and the braces are doubled.", _bare_keys),
    _fault(
        "endless_whitespace",
        "Spaces run up to the token limit.",
        lambda a: f"{{{_dumps(next(iter(a), 'input'))}:{' ' * 4000}",
        "length",
    ),
    _fault("garbled", "The arguments' fragments are out of order.", _garbled),
]
