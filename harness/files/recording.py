"""Runs that record a cassette, or bring one up to date."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tooldrill.harness.judge.evidence import Evidence, Observation
from tooldrill.harness.run import LiveRun, redactor_for, replayer
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment, shell
from tooldrill.mockserver import cassette, dialects
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.dialects import known
from tooldrill.mockserver.sources.replay import Again, Replayer
from tooldrill.mockserver.support import limits, redact, yamlfile
from tooldrill.mockserver.support.errors import FileError

_PLURALS = {
    redact.CREDENTIAL: "credentials",
    redact.SHAPED: "key-shaped strings",
    redact.MATCHED: "matches of redact patterns",
}
_FEWER_PATTERNS = (
    "The earlier cassette had redact patterns that this run lacks, so read it before you commit it"
)


@dataclass(frozen=True)
class Plan:
    """What to record, and from where."""

    path: Path
    upstreams: Sequence[str] = ()
    flag: str = "--upstream"  # how the user gives one
    only_changed: bool = False
    prompt: str | None = None
    run: str | None = None  # the same for all the tests of one pytest run


class Recording(LiveRun):
    """A run whose source is the real upstream."""

    def __init__(
        self, name: str, plan: Plan, settings: Settings, command: Sequence[str] = ()
    ) -> None:
        # Only now: the HTTP client and vcrpy are slow to import.
        from tooldrill.harness.targets.intercept import ways_round_us
        from tooldrill.mockserver.sources.record import Recorder
        from tooldrill.mockserver.sources.update import Updater
        from tooldrill.mockserver.sources.upstreams import Upstreams

        self.path = path = plan.path
        if path.suffix.lower() in (".json", ".har"):
            raise FileError(str(path), "a cassette is written as YAML, so name it .yaml")
        updating = plan.only_changed and path.exists() and path.stat().st_size > 0
        old = cassette.load(str(path)) if updating else None
        self.prompt = old.prompt if old and plan.prompt is None else plan.prompt
        redactor = redactor_for(settings)
        self._lacks_patterns = cassette.patterns_in(path) > len(settings.redact)
        self._recorder = Recorder(
            path,
            Upstreams(
                plan.upstreams,
                environment.earlier,
                plan.flag,
                settings.provider,
                settings.intercept,
            ),
            redactor,
            timeout=settings.timeout,
            prompt=self.prompt,
            run=plan.run,
            proxies=ways_round_us(settings.intercept),
            updated=old,
        )
        self._updater: Updater | None = None
        if old:
            content = yamlfile.read_bytes(str(path), limits.CASSETTE_BYTES)
            replaying = replayer([old], settings, redactor=redactor)
            self._updater = Updater(old, content, replaying, self._recorder)
        self.saved = self.lost = False  # once it is closed. Lost is only in its journal
        super().__init__(name, self._updater or self._recorder, settings, command)
        if not self._updater:
            self._recorder.journal.open()

    @property
    def _only_replayed(self) -> bool:
        return self._updater is not None and not self._updater.missed

    def evidence(self, seen: Observation) -> Evidence:
        evidence = super().evidence(seen)
        if self._only_replayed:  # so a flaw that the recording already had only warns
            evidence.source = "replay"
        return evidence

    def close(self, *, ended_well: bool) -> str:
        """Says what became of it. Raises FileError if it could not be written."""
        recorder, path = self._recorder, self.path
        # A session with a flaw in its loop is worth having, but not in place of an earlier one.
        wanted = self.ok or not path.exists()
        fate = recorder.close(keep=ended_well and wanted and not recorder.closing_facts())
        self.saved, self.lost = fate == "saved", fate in ("left", "rival")
        journal = recorder.journal
        if fate == "empty":
            return f"{path} has all that was asked, and is unchanged" if self._only_replayed else ""
        removed = _removed(recorder.removed) + f". {_FEWER_PATTERNS}" * self._lacks_patterns
        if fate == "rival":
            return (
                f"another recording wrote {path} first, and stays there. This one is in "
                f"{journal.path}; {removed}. Give each its own cassette"
            )
        if fate == "left":
            return f"{path} is unchanged. What was recorded is in {journal.path}; {removed}"
        fresh = journal.entries - (kept := self._updater.kept if self._updater else 0)
        also = f", and kept {kept}" if self._updater else ""
        return f"recorded {fresh} request{'s' * (fresh != 1)} in {path}{also}; {removed}"


def _removed(kinds: dict[str, str]) -> str:
    counts = Counter(kinds.values())
    parts = [f"{n} {kind if n == 1 else _PLURALS[kind]}" for kind, n in sorted(counts.items())]
    total = f"{len(kinds)} value{'s' * (len(kinds) != 1)}"
    return f"removed {total} ({', '.join(parts)})" if kinds else "removed 0 values"


def upstream_flags(old: Cassette, flag: str) -> list[str]:
    """Those that record from where a cassette was recorded. The real APIs need none."""
    default, providers = dialects.DEFAULT.provider, known.providers()
    hosts = (each.host for each in old.own_interactions())
    real = {owner.name: owner.url for host in hosts if (owner := known.owning(host))}
    urls = real | old.upstreams
    if default.name not in real and len(urls) > 1 and urls.get(default.name) == default.url:
        del urls[default.name]
    if all(name in providers and url == providers[name].url for name, url in urls.items()):
        return []
    if list(urls) == [default.name]:  # bare, since a gateway may have had every provider's form
        return [f"{flag}={urls[default.name]}"]
    return [f"{flag}={name}={url}" for name, url in urls.items()]


def again(old: Cassette, settings: Settings, command: Sequence[str], only_changed: str) -> Again:
    """`command` records the cassette again, and must be free of secrets already."""
    unknown = old.patterns > len(settings.redact)
    caution = "It was recorded with redact patterns that this run lacks: give them again."
    return Again(shell.printable(command) if command else "", only_changed, caution * unknown)


def replayer_of_test(path: Path, settings: Settings, test: Sequence[str]) -> Replayer:
    """`test` is the command that runs it, where pytest does."""
    if not path.exists():
        how = shell.printable([*test, "--drill-record=missing"])
        advice = how if test else 'drill.cassette(…, record="missing")'
        raise FileError(str(path), f"there is no such cassette. To record it: {advice}")
    old = cassette.load(str(path))
    command = test and [*test, "--drill-record=all", *upstream_flags(old, "--drill-upstream")]
    return replayer([old], settings, again(old, settings, command, "--drill-record=changed"))
