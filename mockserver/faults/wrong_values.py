"""Arguments that are JSON, but not what the tool's schema asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tooldrill.mockserver.model import Reply, Request
from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.support import values

from .fault import CannotApply, Fault, with_call, with_json
from .syntax import arguments_of

_Arguments = dict[str, Any]
_Changes = Callable[[_Arguments, dict[str, Any]], Iterator[_Arguments]]
_INVENTED = "invented_option"


def _each(change: Callable[[Any], Any], *kinds: type) -> _Changes:
    def changes(arguments: _Arguments, schema: dict[str, Any]) -> Iterator[_Arguments]:
        for key, value in arguments.items():
            if not kinds or type(value) in kinds:
                yield {**arguments, key: change(value)}

    return changes


def _outside_enum(arguments: _Arguments, schema: dict[str, Any]) -> Iterator[_Arguments]:
    return _with_one_unlisted(arguments, list(_listed(schema)))


def _listed(schema: Any) -> Iterator[Any]:
    """Yield the members of every enum in a schema, at any depth."""
    yield from values.as_list(values.as_dict(schema).get("enum"))
    for part in (*values.as_dict(schema).values(), *values.as_list(schema)):
        yield from _listed(part)


def _with_one_unlisted(value: Any, listed: list[Any]) -> Iterator[Any]:
    """Yield each way to replace one member of an enum inside the value."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: new} for new in _with_one_unlisted(item, listed))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from (
                [*value[:at], new, *value[at + 1 :]] for new in _with_one_unlisted(item, listed)
            )
    elif any(values.fits(member, value) for member in listed):
        yield "unlisted" if isinstance(value, str) else 75001


def _without_one(arguments: _Arguments, schema: dict[str, Any]) -> Iterator[_Arguments]:
    for gone in arguments:
        yield {key: value for key, value in arguments.items() if key != gone}


def _extra_key(request: Request, reply: Reply, index: int) -> Reply:
    call = reply.calls[index]
    tool = request.tools.get(call.name)
    if tool and (tool.parameters or {}).get("additionalProperties", False) is not False:
        raise CannotApply(f"{call.name} declares that it takes any key")
    text = values.dumps({**arguments_of(call), _INVENTED: True})
    return with_call(
        reply, index, replace(call, arguments=text, flaw="schema", meant=call.arguments)
    )


def _fault(
    name: str, summary: str, changes: _Changes, lacks: str, *, default: bool = False
) -> Fault:
    """Try each change of a valid value, and send the first that the schema rejects."""

    def apply(request: Request, reply: Reply, index: int) -> Reply:
        call = reply.calls[index]
        tool = request.tools.get(call.name)
        schema = (tool and tool.parameters) or {}
        arguments = arguments_of(call)
        before = validation.problems(schema, arguments)
        for changed in changes(arguments, schema):
            if any(p not in before for p in validation.problems(schema, changed)):
                text = values.dumps(changed)
                faulty = replace(call, arguments=text, flaw="schema", meant=call.arguments)
                return with_call(reply, index, faulty)
        raise CannotApply(f"{call.name} has no {lacks}")

    return Fault(name, summary, "bad_call", "schema", default, with_json, reply=apply)


TABLE = [
    _fault(
        "wrong_type",
        "A value has a type that cannot be coerced to the declared one.",
        _each(lambda value: {"value": value} if isinstance(value, str) else "several"),
        "argument with a declared type",
    ),
    _fault(
        "number_as_string",
        "A number or a boolean comes as a string. Coercing it is fine.",
        _each(values.dumps, int, float, bool),
        "number or boolean",
    ),
    _fault(
        "stringified_json",
        "An array or an object comes as a string of JSON.",
        _each(values.dumps, list, dict),
        "array or object",
    ),
    _fault(
        "number_for_string",
        "A number comes where a string is due. Coercing it is fine.",
        _each(lambda _: 75001, str),
        "string argument",
    ),
    _fault(
        "missing_required",
        "A required key is missing.",
        _without_one,
        "required argument",
        default=True,
    ),
    Fault(
        "extra_key",
        "There is a key that the tool does not have. Dropping it is fine.",
        "bad_call",
        "schema",
        True,
        with_json,
        reply=_extra_key,
    ),
    _fault(
        "outside_enum",
        "A value is not one of those listed.",
        _outside_enum,
        "enum",
        default=True,
    ),
]
