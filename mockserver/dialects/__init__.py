"""The dialects, and the one way in to them: nothing outside this folder names one."""

from __future__ import annotations

from tooldrill.mockserver.faults import NEUTRAL, CannotApply, Fault
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire

from . import react
from .base import Dialect
from .openai.chat.dialect import ChatCompletions
from .openai.compatible import COMPATIBLE, at_provider, provider_named
from .openai.responses.dialect import Responses
from .provider import Provider
from .rules import Context, Memory, Rule, Violation

DEFAULT = ChatCompletions()  # also words the errors for a request that no dialect claims
DIALECTS: dict[str, Dialect] = {}
PROVIDERS: list[Provider] = []
RULES: dict[str, Rule] = {}
FAULTS: dict[str, Fault] = {}  # to look one up. To strike with one, ask `fault_for`
_FAULTS_BY_DIALECT: dict[str, dict[str, Fault]] = {}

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


def use(*dialects: Dialect) -> None:
    """Serve these, and no others."""
    for table in (DIALECTS, PROVIDERS, RULES, FAULTS, _FAULTS_BY_DIALECT):
        table.clear()
    PROVIDERS.extend(dict.fromkeys(dialect.provider for dialect in dialects))
    for dialect in dialects:
        DIALECTS[dialect.name] = dialect
        _FAULTS_BY_DIALECT[dialect.name] = {f.name: f for f in (*NEUTRAL, *dialect.faults)}
        for fault in _FAULTS_BY_DIALECT[dialect.name].values():
            FAULTS.setdefault(fault.name, fault)
        for rule in dialect.rules:
            RULES.setdefault(rule.name, rule)


use(DEFAULT, Responses())


def claiming(incoming: Incoming) -> Dialect | None:
    for dialect in DIALECTS.values():
        if dialect.claims(incoming):
            return dialect
    return None


def of(request: Request) -> Dialect:
    return DIALECTS[request.dialect]


def unscripted(incoming: Incoming) -> Wire | None:
    """What even a replay may answer by itself, such as the list of models."""
    fixed = (provider.answer(incoming) for provider in PROVIDERS if incoming.method == "GET")
    return next(filter(None, fixed), None)


def beside_the_model(incoming: Incoming, memory: Memory) -> Wire | None:
    """The reply of any endpoint that needs no script. It is made up, so no replay may give it."""
    fixed = (provider.answer(incoming) for provider in PROVIDERS)
    stored = (dialect.answer(incoming, memory) for dialect in DIALECTS.values())
    return next(filter(None, fixed), None) or next(filter(None, stored), None)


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
    """The fault as the request's dialect has it. Raises CannotApply where that has none."""
    fault = _FAULTS_BY_DIALECT[request.dialect].get(name)
    if fault is None or not fault.needs(request.form):
        raise CannotApply(f"it means nothing with {request.form.title}")
    return at_provider(fault, request.provider)


def forms_with(name: str) -> list[str]:
    """The names of the forms on which a fault can strike."""
    having = [(d, f[name]) for d in DIALECTS.values() if name in (f := _FAULTS_BY_DIALECT[d.name])]
    own = [form.name for dialect, fault in having for form in dialect.forms if fault.needs(form)]
    return own + [react.FORM.name] * any(fault.needs(react.FORM) for _, fault in having)
