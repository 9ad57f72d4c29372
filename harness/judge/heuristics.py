"""Every guess about the app. Each says what it assumes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable
from pathlib import Path

from tooldrill.harness.spy.lookup import in_a_library
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support.heuristics import heuristic
from tooldrill.mockserver.transcript import Exchange

_OURS = str(Path(__file__).parents[1]), str(Path(inspect.getfile(heuristic)).parents[1])
_INSTALLED = re.compile(
    r"(?:(?:site|dist)-packages|node_modules)[\\/](@[^\\/]+[\\/][^\\/]+|[\w-]+)"
)
_CONNECTION = re.compile(
    r"[\\/](socket|ssl|asyncio[\\/]\w+)\.py$|^node:(net|dns|_http|_tls|internal/(deps/undici|abort))"
)
_OWN_CLIENT = re.compile(r"[\\/](http[\\/]client|urllib[\\/]request|futures[\\/]_base)\.py$")
_HTTP_CLIENT = re.compile(
    r"openai|anthropic|http(x|core)\d*|requests|urllib3|aiohttp|h11|anyio|trio"
    r"|undici|axios|node-fetch|got|ky"
)
_ABOUT_MODELS = re.compile(
    r"tool.?(call|use|name)|openai|anthropic|\bllms?\b|(language|chat).?model|(?<![a-z])(?<!user.)agent",
    re.IGNORECASE,
)
_TAKES_TEXT = re.compile(r"pars|load|decod|validat|deserializ|execut|query", re.IGNORECASE)
_STACK_TRACE = re.compile(
    r"^\s+(at|from) \S.*(:\d+|:line \d+|\(.*\))"  # the JVM, .NET, Ruby, Deno and Bun
    r"|^\S+:\d+:in |^#\d+ |^goroutine \d+|^panic: |panicked at |^Exception in thread "
    r"|^(PHP )?Fatal error|^Unhandled exception|^stack traceback:|^Traceback | at \S+ line \d+\b"
    r"|^\*\* \(\w+|^Segmentation fault|^terminate called",
    re.MULTILINE,
)


@heuristic("Code outside Python's library, `site-packages` and `node_modules` is the app's own.")
def is_apps(filename: str) -> bool:
    return not (is_ours(filename) or in_a_library(filename))


def is_ours(filename: str) -> bool:
    return filename.startswith(_OURS)


def library_of(filename: str) -> str | None:
    """Return the name of a file's package: empty for the standard library, None for the app."""
    if installed := _INSTALLED.findall(filename):
        return str(installed[-1])
    return None if is_apps(filename) else ""


@heuristic("An exception from a socket or an event loop reports a failed connection.")
def is_connection(filename: str) -> bool:
    return library_of(filename) == "" and bool(_CONNECTION.search(filename))


@heuristic("What a well-known HTTP client raises reports the server's failure.")
def is_http_client(filename: str) -> bool:
    library = library_of(filename)
    return bool(_HTTP_CLIENT.fullmatch(library) if library else _OWN_CLIENT.search(filename))


@heuristic("A library whose code speaks of models, agents or tool calls raises on purpose.")
def is_about_models(source: str) -> bool:
    return bool(_ABOUT_MODELS.search(source))


@heuristic("A library's `parse`, `load`, `decode`, `validate` or `execute` was fed bad input.")
def takes_text(function: str) -> bool:
    return bool(_TAKES_TEXT.search(function))


@heuristic("Output with lines like a stack's frames, or a panic, may be another language's crash.")
def may_be_stack_trace(text: str) -> bool:
    return bool(_STACK_TRACE.search(text))


@heuristic("A result with words such as `error` or `not found` reports a failure.")
def sounds_like_failure(result: str) -> bool:
    words = r"\b(\w*error|no|not|cannot|unknown|invalid|missing|fail\w*|false|404)\b"
    return bool(re.search(words, result, re.IGNORECASE))


@heuristic("A thread with an HTTP client's module on its stack is asking the model.")
def is_asking(modules: Iterable[str]) -> bool:
    clients = ("openai", "httpx", "httpcore", "http.client", "urllib", "requests", "aiohttp")
    return any(module.startswith(clients) for module in modules)


@heuristic("A router's prompt names its answers: in quotes or tags, in capitals, or in a list.")
def labels_in(prompt: str) -> list[str]:
    word = r"[^\W\d][\w-]{1,30}"
    quoted = re.findall(rf"""["'`>]({word})["'`<]""", prompt)
    bulleted = re.findall(rf"^\s*(?:[-*]|\d\.) +({word}) *(?:[:(-]|$)", prompt, re.MULTILINE)
    lists = re.findall(rf"{word}(?:(?:, | ?[|/] ?){word})*(?:,? or |, | ?[|/] ?){word}", prompt)
    listed = [label for found in lists for label in re.findall(word, found) if label != "or"]
    return list(
        dict.fromkeys([*quoted, *bulleted, *listed, *re.findall(r"\b[A-Z_]{2,}\b", prompt)])
    )


@heuristic("An app that forces the same call for another text takes each as structured output.")
def is_next_document(asked: Exchange, exchange: Exchange) -> bool:
    forced = asked.request and asked.request.chosen
    opens = exchange.link.basis == "opening" and exchange.link.fingerprint != asked.link.fingerprint
    return bool(forced and opens and exchange.request and exchange.request.chosen == forced)


@heuristic("A prompt with tags for tools, or with a function's JSON Schema, offers them as text.")
def lists_tools_in_prompt(request: Request) -> bool:
    prompt = "\n".join(m.text for m in request.messages[:3])
    return bool(re.search(r'</?(tools|tool_call|function_calls?)>|"parameters": ?\{', prompt))
