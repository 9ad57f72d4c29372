"""The neutral conversation: what every dialect parses into and renders from."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

DialectName = Literal["tools", "functions", "responses", "react"]
Flaw = Literal["syntax", "schema", "unknown_tool"]


@dataclass(slots=True)
class Call:
    """A tool call. The id is empty in dialects that have none."""

    id: str
    name: str
    arguments: str
    custom: bool = False  # a custom tool's call, whose arguments are free text
    flaw: Flaw | None = None  # set on our own calls that must not be run as they stand
    meant: str | None = None  # the arguments before a fault changed them


@dataclass(slots=True)
class Message:
    """One entry of a request's history. Any tool result has the role `tool`."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[Call] = ()
    call_id: str = ""
    name: str = ""


@dataclass(slots=True)
class Tool:
    """A function or custom tool that the app offers. Built-in tools are not listed."""

    name: str
    parameters: dict[str, Any] | None = None
    description: str = ""
    strict: bool = False
    custom: bool = False


@dataclass(slots=True)
class Request:
    """A request to the model, with any stored history put back in."""

    dialect: DialectName
    body: dict[str, Any]
    model: str = ""
    messages: list[Message] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)  # only those that may be called
    choice: Literal["auto", "none", "required", "named"] = "auto"
    chosen: str = ""  # the tool that a named choice forces
    parallel: bool = True  # false for legacy functions and ReAct too
    stream: bool = False
    api: Literal["chat", "responses"] = "chat"
    output_schema: dict[str, Any] | None = None  # {} asks for any JSON object
    tools_known: bool = True  # false where a prompt or a stored object holds the list
    history_known: bool = True  # false where it leans on stored state that we never saw


@dataclass(slots=True)
class Reply:
    """What the model says in one turn."""

    text: str | None = None
    calls: Sequence[Call] = ()
    finish: str | None = None  # in chat's words; None is whatever the real API would say
    refusal: str | None = None
    reasoning: bool = False  # send a reasoning item first, whatever the model's name
    text_last: bool = False  # on the Responses API, the text follows the calls
    complete: bool = True  # false for a stream that broke off
    cuts: Sequence[int] = ()  # the lengths of a stream's fragments, used in rotation


@dataclass(slots=True)
class ApiError:
    """An error reply, in the real API's envelope."""

    message: str
    param: str | None = None
    code: str | None = None
    status: int = 400
    type: str = "invalid_request_error"


def own_error(message: str, code: str) -> ApiError:
    """tooldrill itself cannot answer. No client retries a 400."""
    return ApiError(f"tooldrill: {message}", code=code, type="tooldrill_error")


@dataclass(slots=True)
class Incoming:
    """An HTTP request. Header names are in lower case."""

    method: str
    path: str
    body: bytes = b""
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Wire:
    """An HTTP reply. Header names are in lower case, and leave out the length."""

    status: int
    headers: dict[str, str]
    chunks: Sequence[bytes] | AsyncIterator[bytes]
    paced: bool = False  # each chunk must reach the app in a read of its own
    abort: bool = False  # drop the connection after the last chunk
