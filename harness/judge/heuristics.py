"""Every guess about the app. Each says what it assumes."""

from __future__ import annotations

import builtins
import inspect
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from tooldrill.harness.spy.lookup import in_a_library
from tooldrill.mockserver.support.heuristics import heuristic

from .evidence import Outcome

_OURS = str(Path(__file__).parents[1]), str(Path(inspect.getfile(heuristic)).parents[1])
_ACCIDENTS = ("JSONDecodeError", "ValidationError", "ZodError", "Error", "RangeError")
_DECLINED = re.compile(
    r"error|invalid|fail|declin|denied|cancel|reject|refus|approv|permi|confirm|limit|skip|too\s"
    r"|\bnot?\b|n't|unknown|must|missing|エラー|拒否|오류|거부|취소|错误|拒绝",
    re.IGNORECASE,
)


@heuristic("Code outside Python's library, `site-packages` and `node_modules` is the app's own.")
def is_apps(filename: str) -> bool:
    return not (filename.startswith(_OURS) or in_a_library(filename))


@heuristic("A built-in, JSON or validation exception is a crash. Any other class is giving up.")
def ending_by_class(name: str) -> Literal["crashed", "gave_up", "input_ended"]:
    module, _, bare = name.rpartition(".")
    if name == "EOFError":
        return "input_ended"
    built_in = hasattr(builtins, name) or module.partition(".")[0] in (
        "json",
        "decimal",
        "binascii",
    )
    # Frameworks name deliberate errors of their own so too, as in `TypeValidationError`.
    return "crashed" if built_in or bare in _ACCIDENTS else "gave_up"


@heuristic("A result with a word such as `error` or `denied` says that the call was declined.")
def sounds_declined(result: str) -> bool:
    return bool(_DECLINED.search(result))


@heuristic("A command that prints nothing, or only `None`, `null` or `undefined`, gave no answer.")
def printed_nothing(outcome: Outcome) -> bool:
    return outcome.output is not None and outcome.output.strip() in (
        "",
        "None",
        "null",
        "undefined",
    )


@heuristic("A thread with an HTTP client's module on its stack is asking the model.")
def is_asking(modules: Iterable[str]) -> bool:
    clients = ("openai", "httpx", "httpcore", "http.client", "urllib", "requests", "aiohttp")
    return any(module.startswith(clients) for module in modules)
