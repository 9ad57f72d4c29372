"""The settings under `[tool.tooldrill]` in pyproject.toml, for pytest and the command line."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import Any

from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.mockserver.support.errors import FileError, UsageError, nearest

from .keys import KEYS, listed, names_check

_WARNINGS_FAIL = Proof("expectation", "You asked for warnings to fail the run.")


@dataclass(frozen=True, slots=True)
class Settings:
    """A project's choices. Flags on the command line add to them, or replace them."""

    allow: tuple[str, ...] = ()  # check ids or families, each for all runs or as `check@run`
    require: tuple[str, ...] = ()  # the same, for those whose warnings are errors
    baseline: Path | None = None  # the file of known causes
    warnings_fail: bool = False
    timeout: float = 60  # seconds for one run of a command
    max_requests: int = 100  # in one conversation
    redact: tuple[str, ...] = ()  # patterns to remove from cassettes and reports
    ignore: tuple[str, ...] = ()  # patterns that may differ when a cassette is replayed
    loose: tuple[str, ...] = ()  # parts of a request that may differ then, with a warning
    rules_off: tuple[str, ...] = ()  # rules that the app's provider does not have
    gives_up_with: tuple[int | str, ...] = ()  # exit codes and exceptions that are on purpose
    provider: str = ""  # the one that the app is written for, such as an OpenAI-compatible server
    intercept: tuple[str, ...] = ()  # hosts that we answer for, as the app's HTTPS proxy
    base_url_variables: tuple[str, ...] = ()  # further variables that get our URL
    leave_providers: tuple[str, ...] = ()  # whose keys and URLs stay as they are
    served: tuple[str, ...] = ()  # the providers that a run records or replays; not set by users

    def adding(self, **lists: Any) -> Settings:
        """Return a copy with more entries in some of the lists."""
        changes: dict[str, Any] = {}
        for key, more in lists.items():
            try:
                added = KEYS[key](listed(more))
            except ValueError as error:
                raise UsageError(f"{key}: {error}") from None
            changes[key] = getattr(self, key) + added
        return replace(self, **changes)

    def with_provider(self, name: str | None) -> Settings:
        """Return a copy for that provider, if one is named."""
        try:
            return replace(self, provider=KEYS["provider"](name)) if name else self
        except ValueError as error:
            raise UsageError(f"provider: {error}") from None

    def sort(
        self,
        findings: Iterable[Finding],
        run_name: str,
        also_allow: Iterable[str] = (),
        also_require: Iterable[str] = (),
    ) -> tuple[list[Finding], list[Finding]]:
        """Split a run's findings into those that count and those that are allowed."""
        allow, require = (*self.allow, *also_allow), (*self.require, *also_require)
        counting, allowed = [], []
        for finding in findings:
            if any(covers(entry, finding.check, run_name) for entry in allow):
                allowed.append(finding)
            elif finding.severity == "error":
                counting.append(finding)
            elif required := [entry for entry in require if covers(entry, finding.check, run_name)]:
                counting.append(finding.proved(Proof("expectation", f"You require {required[0]}.")))
            else:
                counting.append(finding.proved(_WARNINGS_FAIL) if self.warnings_fail else finding)
        return sorted(counting, key=lambda finding: finding.severity != "error"), allowed

    def unused_allow(self, allowed: Sequence[tuple[str, str]]) -> list[str]:
        """Give the `allow` entries that match none of these pairs of a check and a run's name."""
        entries = dict.fromkeys(self.allow)
        return [entry for entry in entries if not any(covers(entry, *pair) for pair in allowed)]


def covers(entry: str, check: str, run_name: str) -> bool:
    """Say whether an entry of `allow` or `require` is about this check in this run."""
    checks, at, run = entry.partition("@")
    return names_check(checks, check) and (not at or _names_run(run, run_name))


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
        KEYS["allow"](list(entries))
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
            if key not in KEYS:
                raise ValueError(f"unknown key. {nearest(key, KEYS)}")
            values[key] = KEYS[key](value)
        except ValueError as error:
            cause = f"[tool.tooldrill] {key}: {error}"
            raise FileError(str(path), cause, _line_of(key, text)) from None
    if "baseline" in values:
        values["baseline"] = path.parent / values["baseline"]
    return Settings(**values)


def _line_of(key: str, text: str) -> int | None:
    """Find a key's line by searching the text, since tomllib keeps no positions."""
    start = text.find("[tool.tooldrill]")
    found = re.compile(rf"^[ \t]*{re.escape(key)}[ \t]*=", re.MULTILINE).search(text, start)
    return text.count("\n", 0, found.start()) + 1 if found and start >= 0 else None
