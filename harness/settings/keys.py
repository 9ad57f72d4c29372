"""The keys of `[tool.tooldrill]`. Each has a function that raises ValueError for a bad value."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from tooldrill.harness.judge.findings import FAMILIES
from tooldrill.harness.judge.verdict import all_checks
from tooldrill.mockserver.cassette.matching import LOOSE_PARTS
from tooldrill.mockserver.dialects import RULES, known, provider_named
from tooldrill.mockserver.support.errors import nearest
from tooldrill.mockserver.support.redact import MARK

_LONGEST_TIMEOUT = 7 * 24 * 3600


def listed(given: Any) -> list[Any]:
    """Let a single value stand for a list of one."""
    one = isinstance(given, str | type) or not isinstance(given, Iterable)
    return [given] if one else list(given)


def names_check(pattern: str, check: str) -> bool:
    """Say whether a pattern matches a check's id, or is its family."""
    return fnmatchcase(check, pattern) or pattern == check.partition(".")[0]


def _strings(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"expected a list of strings, got {value!r}")
    return tuple(value)


def _allow(value: Any) -> tuple[str, ...]:
    entries = _strings(value)
    for entry in entries:
        check, at, run = entry.partition("@")
        if at and not (check and run):
            raise ValueError(f"{entry!r} must be CHECK@DRILL, or *@DRILL for every check")
        # The dialects that are loaded already come first, since loading the others is slow.
        ids = (each for rules in (RULES.loaded, RULES) for each in all_checks(rules))
        if check.partition(".")[0] == "test":
            raise ValueError(f"{check!r} is pytest's verdict: mark the test xfail to let it fail")
        if check not in FAMILIES and not any(names_check(check, each) for each in ids):
            checks = all_checks()
            close = [each for each in checks if each.partition(".")[2] == check]
            close += difflib.get_close_matches(check, [*checks, *FAMILIES], n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "`tooldrill checks` lists them."
            raise ValueError(f"there is no check or family {check!r}. {advice}")
    return entries


def _names_among(known: Collection[str], kind: str, value: Any) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if name not in known:
            raise ValueError(f"there is no {kind} {name!r}. {nearest(name, known)}")
    return names


def _patterns(value: Any) -> tuple[str, ...]:
    patterns = _strings(value)
    for pattern in patterns:
        if pattern == MARK:  # as a printed command has it
            raise ValueError(
                f"put the pattern back in place of {MARK}: it was removed since it held a secret"
            )
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return patterns


def _endings(value: Any) -> tuple[int | str, ...]:
    return tuple(map(_ending, listed(value)))


def _ending(value: Any) -> int | str:
    if isinstance(value, type) and issubclass(value, BaseException):
        bare = value.__module__ in ("builtins", "__main__")
        return value.__name__ if bare else f"{value.__module__}.{value.__name__}"
    if type(value) is int or (isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,10}", value)):
        return int(value)
    if isinstance(value, str) and all(p.replace("$", "_").isidentifier() for p in value.split(".")):
        return value
    raise ValueError(f"expected an exit code or an exception class, got {value!r}")


def _hosts(value: Any) -> tuple[str, ...]:
    hosts = tuple(host.lower().removesuffix(".") for host in _strings(value))
    for host in hosts:
        if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", host, re.ASCII):
            raise ValueError(f"expected a host's name alone, as in api.example.com, got {host!r}")
    return hosts


def _variables(value: Any) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if not re.fullmatch(r"[^=\s\0]+", name):
            raise ValueError(f"expected a variable's name alone, as in LLM_URL, got {name!r}")
    return names


def _provider(value: Any) -> str:
    """Accept any provider that we can serve. One with no rules of its own gets OpenAI's."""
    name = str(value).lower()
    provider = known.providers().get(name)
    return name if provider and known.can_be_served(provider) else provider_named(value)


def _providers(value: Any) -> tuple[str, ...]:
    names = tuple(name.lower() for name in _strings(value))
    for name in names:
        if name not in known.providers():
            raise ValueError(f"there is no provider {name!r}. {nearest(name, known.providers())}")
    return names


def _path(value: Any) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError(f"expected the path of a file, got {value!r}")
    return Path(value)


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, got {value!r}")
    return value


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value <= _LONGEST_TIMEOUT:
        raise ValueError(f"expected seconds, above 0 and at most {_LONGEST_TIMEOUT}, got {value!r}")
    return float(value)


def _count(value: Any) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"expected a whole number above 0, got {value!r}")
    return value


# Each setting's key, and the function that checks its value and converts it.
KEYS: dict[str, Callable[[Any], Any]] = {
    "allow": _allow,
    "require": _allow,
    "baseline": _path,
    "warnings_fail": _flag,
    "timeout": _seconds,
    "max_requests": _count,
    "redact": _patterns,
    "ignore": _patterns,
    "loose": partial(_names_among, LOOSE_PARTS, "part"),
    "rules_off": partial(_names_among, RULES, "rule"),
    "gives_up_with": _endings,
    "provider": _provider,
    "intercept": _hosts,
    "base_url_variables": _variables,
    "leave_providers": _providers,
}
