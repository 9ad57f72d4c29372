"""The provider-neutral model of a conversation. Every dialect parses into it and renders it."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .support import ids

Flaw = Literal["syntax", "schema", "unknown_tool"]
_OWN_ERROR = "tooldrill_error"


# All the call ids of one process share it, so that one from an earlier drill is known as such.
_ID_TAG = ids.hexadecimal(6)


@dataclass(frozen=True, slots=True)
class CallIds:
    """What a provider's call ids look like."""

    prefix: str
    length: int  # of what follows the prefix

    def new(self) -> str:
        return f"{self.prefix}{_ID_TAG}{ids.letters(self.length - len(_ID_TAG))}"

    def made_here(self, call_id: str) -> bool:
        whole = len(call_id) == len(self.prefix) + self.length
        return whole and call_id.startswith(self.prefix + _ID_TAG)

    def quoted_in(self, text: str) -> list[str]:
        return re.findall(f"{re.escape(self.prefix)}[A-Za-z0-9]{{{self.length}}}", text)


@dataclass(frozen=True, slots=True)
class Form:
    """How a request carries its calls. Neutral code tests these traits, and never the name."""

    name: str  # as reports give it
    title: str  # as a sentence has it
    call_ids: CallIds | None = None
    in_text: bool = False  # calls and results are lines of a message, and arguments free text

    def is_our_id(self, call_id: str) -> bool:
        """Say whether this process issued the id, in any run."""
        return self.call_ids is not None and self.call_ids.made_here(call_id)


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
    other_readings: Sequence[str] = ()  # of a result that the client may have wrapped in an object
    is_error: bool = False  # the app marked this result as its tool's failure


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

    dialect: str  # the name of the one that parsed it
    form: Form
    body: dict[str, Any]
    model: str = ""
    messages: list[Message] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)  # only those that may be called
    choice: Literal["auto", "none", "required", "named"] = "auto"
    chosen: str = ""  # the tool that a named choice forces
    parallel: bool = True  # false for legacy functions and ReAct too
    stream: bool = False
    object_arguments: bool = False  # the reply holds arguments as an object, never as JSON text
    prefilled: bool = False  # its last message ends with the first words of the reply
    stops: Sequence[str] = ()  # the words at which the model must stop
    output_schema: dict[str, Any] | None = None  # {} asks for any JSON object
    output_name: str = ""  # of that structured output, where the dialect names it
    provider: str = ""  # the compatible server that the app is written for, if the user named one
    tools_known: bool = True  # false where a prompt or a stored object holds the list
    history_known: bool = True  # false where it leans on stored state that we never saw
    compacted_tokens: int = 0  # how many of the messages' tokens a compaction has saved
    kept: Mapping[str, Any] = field(default_factory=dict)  # for faults: `body` is emptied later

    @property
    def invites_calls(self) -> bool:
        return bool(self.tools) or self.form.in_text


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. `cached` is a part of `input`, and `reasoning` a part of `output`."""

    input: int
    output: int
    cached: int = 0
    reasoning: int = 0


@dataclass(slots=True)
class Reply:
    """What the model says in one turn."""

    text: str | None = None
    calls: Sequence[Call] = ()
    finish: str | None = None  # "stop", "length", "content_filter"; None for the usual one
    refusal: str | None = None
    reasoning: bool = False  # send a reasoning item first, whatever the model's name
    text_last: bool = False  # the text follows the calls
    complete: bool = True  # false for a stream that broke off
    cuts: Sequence[int] = ()  # the lengths of a stream's fragments, used in rotation
    usage: Mapping[str, int] | None = None  # counts that a script gave. Read it by `tokens.usage`


@dataclass(slots=True)
class ApiError:
    """An error reply. Its dialect puts it in the real API's envelope."""

    message: str
    param: str | None = None
    code: str | None = None
    status: int = 400
    type: str = ""  # empty for the provider's usual one
    details: Mapping[str, Any] | None = None  # further keys of its envelope
    wait: float = 0  # the seconds for which a 429 tells the app not to ask again

    @classmethod
    def own(cls, message: str, code: str) -> ApiError:
        """Make the error for a request that tooldrill cannot answer. No client retries its 400."""
        return cls(f"tooldrill: {message}", code=code, type=_OWN_ERROR)

    @property
    def is_ours(self) -> bool:
        return self.type == _OWN_ERROR


@dataclass(slots=True)
class Incoming:
    """An HTTP request. Header names are in lower case."""

    method: str
    path: str
    body: bytes = b""
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    client_port: int = 0  # the sender's end of the connection


@dataclass(slots=True)
class Wire:
    """An HTTP reply. Header names are in lower case, and leave out the length."""

    status: int
    headers: dict[str, str]
    chunks: Sequence[bytes] | AsyncIterator[bytes]
    pace: float = 0  # seconds between the chunks. With any, each comes in a read of its own
    abort: bool = False  # drop the connection after the last chunk
    before_end: Callable[[], None] | None = None  # called as the last chunk is about to go
    stall: float = 0  # seconds of silence after the last chunk, unless the app hangs up first
    outwaited: Callable[[], None] | None = None  # called if it does not

    @property
    def frames(self) -> list[bytes]:
        """The chunks of a reply that we wrote ourselves, and so have all of."""
        assert isinstance(self.chunks, Sequence)
        return list(self.chunks)
