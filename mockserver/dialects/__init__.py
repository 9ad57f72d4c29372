"""The dialects, and the one way in to them: nothing outside this folder names one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from importlib import import_module

from tooldrill.mockserver.faults import FOR_ANOTHER_API, NEUTRAL, CannotApply, Fault
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire

from . import react
from .anthropic.declared import MESSAGES
from .base import Dialect
from .deferred import Deferred, Table
from .gemini.declared import GEMINI
from .openai.chat.dialect import ChatCompletions
from .openai.compatible import COMPATIBLE, at_provider, provider_named
from .openai.responses.dialect import Responses
from .provider import Provider
from .rules import Context, Memory, Rule, Violation

DEFAULT = ChatCompletions()  # also words the errors for a request that no dialect claims
DIALECTS: Table[Dialect] = Table(lambda: _load())
PROVIDERS: list[Provider] = []
RULES: Table[Rule] = Table(lambda: _load())  # where several have one name, the first
FAULTS: dict[str, Fault] = {}  # to look one up. To apply one, ask `fault_for`
_FAULTS_BY_DIALECT: dict[str, dict[str, Fault]] = {}
_USED: list[Dialect | Deferred] = []
_LOADING = threading.RLock()

__all__ = [
    "COMPATIBLE",
    "DEFAULT",
    "DIALECTS",
    "FAULTS",
    "PROVIDERS",
    "RULES",
    "Context",
    "Dialect",
    "Memory",
    "Provider",
    "Rule",
    "Violation",
    "at_provider",
    "provider_named",
]


def use(*dialects: Dialect | Deferred) -> None:
    """Serve these dialects, and no others."""
    with _LOADING:
        PROVIDERS[:] = dict.fromkeys(dialect.provider for dialect in dialects)
        FAULTS.clear()
        _FAULTS_BY_DIALECT.clear()
        for fault in (*NEUTRAL, *(fault for dialect in dialects for fault in dialect.faults)):
            FAULTS.setdefault(fault.name, fault)
        _index(dialects)


def _index(used: Sequence[Dialect | Deferred]) -> None:
    """Rebuild the tables in the order given to `use`, whichever dialect was loaded first."""
    loaded = [dialect for dialect in used if isinstance(dialect, Dialect)]
    rules: dict[str, Rule] = {}
    for dialect in loaded:
        _FAULTS_BY_DIALECT[dialect.name] = {f.name: f for f in (*NEUTRAL, *dialect.faults)}
        for rule in dialect.rules:
            rules.setdefault(rule.name, rule)
    DIALECTS.loaded, RULES.loaded = {dialect.name: dialect for dialect in loaded}, rules
    _USED[:] = used


def _load(wanted: Callable[[Deferred], bool] = lambda _: True) -> None:
    with _LOADING:
        used = [
            import_module(d.module).DIALECT if isinstance(d, Deferred) and wanted(d) else d
            for d in _USED
        ]
        if used != _USED:
            _index(used)


use(DEFAULT, Responses(), MESSAGES, GEMINI)


def claiming(incoming: Incoming) -> Dialect | None:
    for dialect in DIALECTS.loaded.values():
        if dialect.claims(incoming):
            return dialect
    _load(lambda deferred: deferred.wants(incoming))
    return next((d for d in DIALECTS.loaded.values() if d.claims(incoming)), None)


def of(request: Request) -> Dialect:
    return DIALECTS[request.dialect]


def unscripted(incoming: Incoming) -> Wire | None:
    """Answer a request that even a replay needs no recording for, such as the list of models."""
    return _fixed(incoming) if incoming.method == "GET" else None


def beside_the_model(incoming: Incoming, memory: Memory) -> Wire | None:
    """Make up the reply of an endpoint that needs no script. A replay must not use this."""
    _load(lambda deferred: deferred.wants(incoming))
    stored = (dialect.answer(incoming, memory) for dialect in DIALECTS.loaded.values())
    return _fixed(incoming) or next(filter(None, stored), None)


def _fixed(incoming: Incoming) -> Wire | None:
    # The default provider is asked last, since it takes any request for /models.
    return next(filter(None, (provider.answer(incoming) for provider in PROVIDERS[::-1])), None)


def check(request: Request, context: Context) -> list[Violation]:
    return [v for v in of(request).check(request, context) if v.rule.name not in context.off]


def render(request: Request, reply: Reply, memory: Memory) -> Wire:
    written = react.write(request, reply) if request.form.in_text else reply
    return of(request).render(request, written, memory)


def read(request: Request, status: int, body: bytes, memory: Memory) -> Reply | ApiError | None:
    if status >= 400:
        return of(request).read_error(status, body)
    answer = of(request).read(request, body, memory)
    if request.form.in_text and isinstance(answer, Reply) and not answer.calls:
        return react.read(answer)
    return answer


def fault_for(request: Request, name: str) -> Fault:
    """Return the request's dialect's version of a fault. Raises CannotApply if it has none."""
    fault = _FAULTS_BY_DIALECT[request.dialect].get(name)
    if fault is None or not fault.needs(request.form):
        raise CannotApply(f"{FOR_ANOTHER_API} {request.form.title}")
    return at_provider(fault, request.provider)


def forms_with(name: str) -> list[str]:
    """Name the forms of request that a fault can apply to."""
    having = [(d, f[name]) for d in DIALECTS.values() if name in (f := _FAULTS_BY_DIALECT[d.name])]
    own = [form.name for dialect, fault in having for form in dialect.forms if fault.needs(form)]
    return list(dict.fromkeys(own)) + [react.FORM.name] * any(
        fault.needs(react.FORM) for _, fault in having
    )
