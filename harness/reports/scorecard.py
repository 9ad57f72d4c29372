"""The text that sums up many runs: counts by family, each cause once, and what was not tested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from tooldrill.mockserver.faults import FOR_ANOTHER_API

from . import causes, summary, text
from .data import Data
from .invocation import PYTEST_OUTCOMES, pytest_totals
from .lines import BLANK, Line, Span, brief, line, plain, plural
from .timeline import timeline

_ABOUT = {
    "dispatch": "answering each call",
    "chain": "keeping the history",
    "terminate": "stopping",
    "arguments": "malformed calls",
    "recover": "API errors and odd replies",
}
_TESTS_ALIKE = 5  # more tests than this with one outcome and note are counted, and not listed


def scorecard_text(runs: Sequence[Data]) -> str:
    """Write an audit's counts by family, and a few lines for each cause."""
    return plain(lines(runs, full=False))


def warnings_text(runs: Sequence[Data]) -> str:
    """Write each cause of a warning once. The text is empty if there is none."""
    warned = [
        {**run, "findings": [each for each in run["findings"] if each["severity"] == "warning"]}
        for run in runs
    ]
    return plain(row for cause in causes.find(warned) for row in _short_cause(cause, warned))


def tests_text(runs: Sequence[Data], *, everything: bool) -> str:
    """Count pytest's outcomes, and list the tests that did not pass, or with `everything` all."""
    tests = summary.tests(runs)
    if not tests:
        return ""
    counts = Counter(test["outcome"] for test in tests)
    tally = pytest_totals({name: counts[name] for name in PYTEST_OUTCOMES if counts[name]})
    rows = [line(f"Tests that used a drill: {tally}")]
    groups: dict[object, list[tuple[Data, str]]] = {}
    for test in tests:
        own = [runs[index] for index in test["runs"]]
        # An audit's scorecard already lists its skipped drills.
        quiet = test["outcome"] == "passed" or (test["outcome"] == "skipped" and own[0]["family"])
        if everything or not quiet:
            note = _note_on(test, own)
            key = test["number"] if everything else (test["outcome"], note)
            groups.setdefault(key, []).append((test, note))
    for group in groups.values():
        is_long = len(group) > _TESTS_ALIKE
        for test, note in group[:1] if is_long else group:
            more = f" and {len(group) - 1} more" if is_long else ""
            words = f"{test['outcome']:<8} {test['id']}{more}"
            rows.append(line(words, note and f"  ({note})", indent=2))
    return plain(rows)


def _note_on(test: Data, runs: Sequence[Data]) -> str:
    errors = (f["check"] for run in runs for f in run["findings"] if f["severity"] == "error")
    notes = [*dict.fromkeys(errors)] or [test["reason"]]
    notes.append(test["reruns"] and f"after {plural(test['reruns'], 'rerun')}")
    return brief(", ".join(filter(None, notes)))


def totals(runs: Sequence[Data]) -> Line:
    parts: list[Span] = [
        (
            f"{count} {'passed with warnings' if status == 'warned' else status}",
            text.COLOURS[status],
        )
        for status, count in summary.counts(runs).items()
        if count
    ]
    excused = Counter(bool(finding["baseline"]) for run in runs for finding in run["allowed"])
    if excused[False]:
        parts.append((f"{plural(excused[False], 'finding')} allowed", "dim"))
    if excused[True]:
        parts.append((f"{plural(excused[True], 'finding')} known from the baseline", "dim"))
    spans = [span for part in parts for span in ((", ", ""), part)][1:]
    return line(*(spans or [("Nothing was run", "")]))


def lines(runs: Sequence[Data], *, full: bool = True) -> Iterator[Line]:
    """Lay out an audit's result. With `full`, each cause has the conversation that shows it."""
    yield from _table(runs)
    for number, cause in enumerate(causes.find(runs), 1):
        yield from _cause(number, cause, runs) if full else _short_cause(cause, runs)
        yield BLANK
    yield from _skipped(runs)
    yield from _gaps(runs)
    yield totals(runs)


def _table(runs: Sequence[Data]) -> Iterator[Line]:
    if not (table := summary.families(runs)):
        return
    width = max(map(len, [*table, "family"]))
    heads = "".join(f"{status:>9}" for status in summary.STATUSES)
    yield line((f"{'family':<{width}}{heads}", "bold"), fit="keep")
    for family, counts in table.items():
        cells = [(f"{n or '-':>9}", text.COLOURS[s] if n else "dim") for s, n in counts.items()]
        about = (f"   {_ABOUT.get(family, '')}".rstrip(), "dim")
        yield line(f"{family:<{width}}", *cells, about, fit="keep")
    yield BLANK


def _skipped(runs: Sequence[Data]) -> Iterator[Line]:
    """List the skipped drills by reason. Those of other providers are only counted."""
    skipped = [run for run in runs if run["status"] == "skipped"]
    if not skipped:
        return
    by_reason: dict[str, list[Data]] = {}
    for run in skipped:
        if not run["skipped"].startswith(FOR_ANOTHER_API):
            by_reason.setdefault(run["skipped"], []).append(run)
    yield line(("Skipped, and so not tested", "bold cyan"))
    for reason, group in sorted(by_reason.items(), key=lambda item: -len(item[1])):
        yield line(brief(reason, 300), (f" ({names(group, 4)})", "dim"), indent=2)
    if others := len(skipped) - sum(map(len, by_reason.values())):
        words = f"{plural(others, 'drill')} for APIs that the app does not use"
        yield line((words, "dim"), indent=2)
    yield BLANK


def _gaps(runs: Sequence[Data]) -> Iterator[Line]:
    """Say what the drills that did run could not show."""
    if gaps := summary.not_tested(runs):
        yield line(("Not tested", "bold cyan"))
        yield from (line(brief(sentence, 400), indent=2) for sentence in gaps)
        yield BLANK
    if unwatched := summary.unwatched(runs):
        yield line(("Not watched, since no function was found for the tool", "bold cyan"))
        yield line(brief(", ".join(unwatched), 600), indent=2)
        yield BLANK
    if untested := summary.untested_tools(runs):
        yield line(("Tools that these drills did not test: ", "bold cyan"), ", ".join(untested))
        yield BLANK


def _cause(number: int, cause: Data, runs: Sequence[Data]) -> Iterator[Line]:
    run, finding = causes.example_of(cause, runs)
    members = [runs[index] for index in cause["runs"]]
    yield line(f"{number}. ", *text.title(finding), where(cause), fit="keep")
    yield from text.explanation(finding, 3)
    yield line((f"Seen in {plural(len(members), 'drill')}: ", "bold"), names(members, 30), indent=3)
    yield BLANK
    if len(members) > 1:
        yield line((f"In {run['name']}:", "dim"), indent=3)
    yield from timeline(run, [finding], 3)
    if causes.is_about_the_end(finding, run) or finding["request"] is None:
        yield from text.ending(run, [finding], 3)
    yield from text.repeat(run, 3)


def _short_cause(cause: Data, runs: Sequence[Data]) -> Iterator[Line]:
    example, finding = causes.example_of(cause, runs)
    members = sorted((runs[index] for index in cause["runs"]), key=lambda run: run is not example)
    yield line(*text.title(finding), where(cause))
    yield line(finding["message"].partition("\n")[0], indent=2)
    if finding["proof"]:
        yield line((f"Proof ({finding['proof']}): ", "bold"), finding["proof_text"], indent=2)
    if finding["hint"]:
        yield line(("Fix: ", "bold"), brief(finding["hint"], 400), indent=2)
    yield line(("Seen in: ", "bold"), names(members, 3), indent=2)


def where(cause: Data) -> str:
    site = f" at {cause['site']}" if cause["site"] else ""
    return site + (f" when {' and '.join(cause['when'])}" if cause["when"] else "")


def names(runs: Sequence[Data], limit: int) -> str:
    """List the names of the first runs, and count the rest."""
    unique = list(dict.fromkeys(run["name"] for run in runs))
    if len(unique) <= limit + 1:
        return ", ".join(unique)
    return f"{', '.join(unique[:limit])} and {len(unique) - limit} more"
