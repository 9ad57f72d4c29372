"""`[tool.tooldrill]` in pyproject.toml, which pytest and the command line share."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import Any

from tooldrill.mockserver.cassette.matching import LOOSE_PARTS
from tooldrill.mockserver.dialects import PROVIDERS, RULES, known, provider_named
from tooldrill.mockserver.support.errors import FileError, UsageError, nearest
from tooldrill.mockserver.support.redact import MARK

from .judge.findings import FAMILIES, Finding
from .judge.verdict import all_checks

_LONGEST_TIMEOUT = 7 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Settings:
    """A project's choices. Flags on the command line add to them, or replace them."""

    allow: tuple[str, ...] = ()  # check ids or families, each for all runs or as `check@run`
    warnings_fail: bool = False
    timeout: float = 60  # seconds for one run of a command
    max_requests: int = 100  # in one conversation
    redact: tuple[str, ...] = ()  # patterns to remove from cassettes and reports
    ignore: tuple[str, ...] = ()  # patterns that may differ when a cassette is replayed
    loose: tuple[str, ...] = ()  # parts of a request that may differ then, with a warning
    rules_off: tuple[str, ...] = ()  # rules that the app's provider does not have
    gives_up_with: tuple[
        int | str, ...
    ] = ()  # exit codes and exception classes that are on purpose
    provider: str = ""  # the one that the app is written for, such as an OpenAI-compatible server
    intercept: tuple[str, ...] = ()  # hosts that we answer for, as the app's HTTPS proxy
    base_url_variables: tuple[str, ...] = ()  # further variables that get our URL
    leave_providers: tuple[str, ...] = ()  # whose keys and URLs stay as they are
    served: tuple[str, ...] = ()  # no user's setting: the providers that a run records or replays

    def adding(self, **lists: Any) -> Settings:
        """These settings, with more entries in some of their lists."""
        changes: dict[str, Any] = {}
        for key, more in lists.items():
            try:
                added = _KEYS[key](_listed(more))
            except ValueError as error:
                raise UsageError(f"{key}: {error}") from None
            changes[key] = getattr(self, key) + added
        return replace(self, **changes)

    def with_provider(self, name: str | None) -> Settings:
        """These settings, for that provider if one is named."""
        try:
            return replace(self, provider=_provider(name)) if name else self
        except ValueError as error:
            raise UsageError(f"provider: {error}") from None

    def sort(
        self, findings: Iterable[Finding], run_name: str, also_allow: Iterable[str] = ()
    ) -> tuple[list[Finding], list[Finding]]:
        """Split a run's findings into those that count and those that are allowed."""
        entries = [entry.partition("@") for entry in (*self.allow, *also_allow)]
        checks = [check for check, at, run in entries if not at or _names_run(run, run_name)]
        counting, allowed = [], []
        for finding in findings:
            if any(_names_check(check, finding.check) for check in checks):
                allowed.append(finding)
            else:
                counting.append(
                    replace(finding, severity="error") if self.warnings_fail else finding
                )
        return counting, allowed


def _listed(given: Any) -> list[Any]:
    one = isinstance(given, str | type) or not isinstance(given, Iterable)
    return [given] if one else list(given)


def _names_check(pattern: str, check: str) -> bool:
    return fnmatchcase(check, pattern) or pattern == check.partition(".")[0]


def _names_run(pattern: str, name: str) -> bool:
    path, _, test = name.partition(" via ")[0].partition("::")
    function, _, parameters = test.removesuffix("]").partition("[")
    # A Windows path takes both kinds of slash. pytest joins a test's parameters with "-".
    names = [name, PureWindowsPath(path).stem, function.rpartition("::")[2], parameters]
    names += parameters.split("-")
    return any(part == pattern or fnmatchcase(part, pattern) for part in names if part)


def check_allow(entries: Iterable[str], where: str) -> None:
    """Raise UsageError for an entry that could never allow anything."""
    try:
        _allow(list(entries))
    except ValueError as error:
        raise UsageError(f"{where}: {error}") from None


def load(start: Path) -> Settings:
    """Read the nearest pyproject.toml at or above `start`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (path := folder / "pyproject.toml").is_file():
            return _read(path)
    return Settings()


def _read(path: Path) -> Settings:
    try:
        text = path.read_text(encoding="utf-8-sig")
        tools = tomllib.loads(text).get("tool")
    except OSError as error:
        raise FileError(str(path), f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FileError(str(path), "is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise FileError(str(path), f"is not valid TOML: {error}") from None
    table = tools.get("tooldrill", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise FileError(str(path), "tool.tooldrill must be a table: write [tool.tooldrill]")
    values = {}
    for key, value in table.items():
        try:
            if key not in _KEYS:
                raise ValueError(f"unknown key. {nearest(key, _KEYS)}")
            values[key] = _KEYS[key](value)
        except ValueError as error:
            cause = f"[tool.tooldrill] {key}: {error}"
            raise FileError(str(path), cause, _line_of(key, text)) from None
    return Settings(**values)


def _line_of(key: str, text: str) -> int | None:
    """tomllib keeps no positions, so look for the key below the table's header."""
    start = text.find("[tool.tooldrill]")
    found = re.compile(rf"^[ \t]*{re.escape(key)}[ \t]*=", re.MULTILINE).search(text, start)
    return text.count("\n", 0, found.start()) + 1 if found and start >= 0 else None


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
        # The rules of the dialects that are not loaded yet are looked at last.
        ids = (known for rules in (RULES.loaded, RULES) for known in all_checks(rules))
        if check.partition(".")[0] == "test":
            raise ValueError(f"{check!r} is pytest's verdict: mark the test xfail to let it fail")
        if check not in FAMILIES and not any(_names_check(check, known) for known in ids):
            checks = all_checks()
            close = [known for known in checks if known.partition(".")[2] == check]
            close += difflib.get_close_matches(check, [*checks, *FAMILIES], n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "`tooldrill checks` lists them."
            raise ValueError(f"there is no check or family {check!r}. {advice}")
    return entries


def _rules(value: Any) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if name not in RULES:
            raise ValueError(f"there is no rule {name!r}. {nearest(name, RULES)}")
    return names


def _loose_parts(value: Any) -> tuple[str, ...]:
    parts = _strings(value)
    for part in parts:
        if part not in LOOSE_PARTS:
            raise ValueError(f"there is no part {part!r}. {nearest(part, LOOSE_PARTS)}")
    return parts


def _patterns(value: Any) -> tuple[str, ...]:
    patterns = _strings(value)
    for pattern in patterns:
        if pattern == MARK:  # as a printed command has it
            raise ValueError(f"put the pattern back in place of {MARK}: it spelt out a secret")
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return patterns


def _endings(value: Any) -> tuple[int | str, ...]:
    return tuple(map(_ending, _listed(value)))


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
    """One with an API of its own needs naming only where its URL is already on loopback."""
    name = str(value).lower()
    return name if known.providers().get(name) in PROVIDERS else provider_named(value)


def _providers(value: Any) -> tuple[str, ...]:
    names = tuple(name.lower() for name in _strings(value))
    for name in names:
        if name not in known.providers():
            raise ValueError(f"there is no provider {name!r}. {nearest(name, known.providers())}")
    return names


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


_KEYS: dict[str, Callable[[Any], Any]] = {
    "allow": _allow,
    "warnings_fail": _flag,
    "timeout": _seconds,
    "max_requests": _count,
    "redact": _patterns,
    "ignore": _patterns,
    "loose": _loose_parts,
    "rules_off": _rules,
    "gives_up_with": _endings,
    "provider": _provider,
    "intercept": _hosts,
    "base_url_variables": _variables,
    "leave_providers": _providers,
}
