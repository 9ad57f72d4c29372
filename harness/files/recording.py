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
from tooldrill.mockserver.sources.replay import RecordAdvice, Replayer
from tooldrill.mockserver.support import limits, outfile, redact, yamlfile
from tooldrill.mockserver.support.errors import FileError

from . import kinds

_PLURALS = {
    redact.CREDENTIAL: "credentials",
    redact.SHAPED: "key-shaped strings",
    redact.MATCHED: "matches of redact patterns",
}
_FEWER_PATTERNS = (
    "was recorded with redact patterns that this run lacks. Give them again, or delete the "
    "cassette to record it without them"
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
        # These are imported late, since the HTTP client and vcrpy are slow to load.
        from tooldrill.harness.targets.intercept import ways_round_us
        from tooldrill.mockserver.sources.record import Recorder
        from tooldrill.mockserver.sources.update import Updater
        from tooldrill.mockserver.sources.upstreams import Upstreams

        self.path = path = plan.path
        if path.suffix.lower() in (".json", ".har"):
            raise FileError(str(path), "a cassette is written as YAML, so name it .yaml")
        outfile.check(path, kinds.CASSETTE)
        had_one = outfile.has_content(path)
        if had_one and cassette.patterns_in(path) > len(settings.redact):
            raise FileError(str(path), _FEWER_PATTERNS)
        updating = plan.only_changed and had_one
        old = cassette.load(str(path)) if updating else None
        self.prompt = old.prompt if old and plan.prompt is None else plan.prompt
        redactor = redactor_for(settings)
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
        # `close` sets these. `lost` means that the recording is only in its journal.
        self.saved = self.lost = False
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
        """End the recording, and say what became of it. Raise FileError if it cannot be written."""
        recorder, path = self._recorder, self.path
        # A session with a flaw in its loop is worth having, but not in place of an earlier one.
        wanted = self.ok or not outfile.has_content(path)
        fate = recorder.close(keep=ended_well and wanted and not recorder.closing_facts())
        self.saved, self.lost = fate == "saved", fate in ("left", "superseded")
        journal = recorder.journal
        if fate == "empty":
            return f"{path} has all that was asked, and is unchanged" if self._only_replayed else ""
        removed = _removed(recorder.removed)
        if fate == "superseded":
            return (
                f"another recording wrote {path} first, and is kept. This one is in "
                f"{journal.path}; {removed}. Give each its own cassette"
            )
        if fate == "left":
            return f"{path} is unchanged. What was recorded is in {journal.path}; {removed}"
        fresh = journal.entries - (kept := self._updater.kept if self._updater else 0)
        also = f", and kept {kept}" if self._updater else ""
        if dropped := self._updater and self._updater.dropped:
            also += f"; dropped {dropped} that this run did not ask for"
        return f"recorded {fresh} request{'s' * (fresh != 1)} in {path}{also}; {removed}"


def _removed(values: dict[str, str]) -> str:
    counts = Counter(values.values())
    parts = [f"{n} {kind if n == 1 else _PLURALS[kind]}" for kind, n in sorted(counts.items())]
    total = f"{len(values)} value{'s' * (len(values) != 1)}"
    return f"removed {total} ({', '.join(parts)})" if values else "found no secret to remove"


def upstream_flags(old: Cassette, flag: str) -> list[str]:
    """Return the flags that record from a cassette's upstreams again. The real APIs need none."""
    default, providers = dialects.DEFAULT.provider, known.providers()
    hosts = (each.host for each in old.own_interactions())
    real = {owner.name: owner.url for host in hosts if (owner := known.owning(host))}
    urls = real | old.upstreams
    if default.name not in real and len(urls) > 1 and urls.get(default.name) == default.url:
        del urls[default.name]
    if all(name in providers and url == providers[name].url for name, url in urls.items()):
        return []
    if list(urls) == [default.name]:  # no name, since a gateway may serve every provider
        return [f"{flag}={urls[default.name]}"]
    return [f"{flag}={name}={url}" for name, url in urls.items()]


def again(
    old: Cassette, settings: Settings, command: Sequence[str], only_changed: str
) -> RecordAdvice:
    """Make the advice that a miss gives. `command` must be free of secrets already."""
    unknown = old.patterns > len(settings.redact)
    caution = "It was recorded with redact patterns that this run lacks: give them again."
    return RecordAdvice(
        shell.printable(command) if command else "", only_changed, caution * unknown
    )


def replayer_of_test(path: Path, settings: Settings, test: Sequence[str]) -> Replayer:
    """Open a test's cassette for replay. Under pytest, `test` is the command that runs the test."""
    if not path.exists():
        how = shell.printable([*test, "--drill-record=missing"])
        advice = how if test else 'drill.cassette(…, record="missing")'
        raise FileError(str(path), f"there is no such cassette. To record it: {advice}")
    old = cassette.load(str(path))
    command = test and [*test, "--drill-record=all", *upstream_flags(old, "--drill-upstream")]
    return replayer([old], settings, again(old, settings, command, "--drill-record=changed"))
