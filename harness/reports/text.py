"""What reports say about runs, as lines and as plain text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from tooldrill.harness.targets.shell import printable
from tooldrill.mockserver.support.redact import MARK

from . import summary
from .data import Data
from .lines import Line, Span, brief, line, plain, plural
from .timeline import errors_first, timeline

BLAME = {
    "scenario": "The fault is in the scenario or cassette, not in the app.",
    "setup": "The fault is in how the test is set up, not in the app's loop.",
    "tooldrill": "The fault is tooldrill's, not the app's.",
}
ENDINGS = {
    "crashed": "The app crashed",
    "gave_up": "The app gave up",
    "input_ended": "The app ran out of input",
    "hung": "The app's time was up",
    "stopped": "tooldrill stopped the app",
}
_LABELS = {"passed": "PASS", "failed": "FAIL", "warned": "WARN", "skipped": "SKIP"}
_OUTCOMES = ("failed", "passed", "skipped", "xfailed", "xpassed", "error")  # in pytest's order
_COLOURS = {"passed": "green", "failed": "red", "warned": "yellow", "skipped": "cyan"}
_SEVERITIES = {"error": "bold red", "warning": "bold yellow"}
_DIFF = {"+": "green", "-": "red", "@": "cyan"}
_BLANK = line()


def failure_text(run: Data) -> str:
    """One run's conversation and findings."""
    return plain(_details(run, 0))


def scorecard_text(runs: Sequence[Data]) -> str:
    """An audit's counts by family, and a few lines for each root cause."""
    return plain(scorecard(runs, full=False))


def warnings_text(runs: Sequence[Data]) -> str:
    """The warnings of many runs, each check once. Empty if there are none."""
    lines: list[Line] = []
    for cause in summary.causes(runs):
        if cause["severity"] == "warning":
            lines += _short_cause(cause, runs)
    return plain(lines)


def tests_text(runs: Sequence[Data], *, everything: bool) -> str:
    """pytest's outcomes in all, and then each test that did not pass, or else `everything`."""
    tests = summary.tests(runs)
    counts = Counter(test["outcome"] for test in tests)
    tally = [
        plural(counts[outcome], outcome) if outcome == "error" else f"{counts[outcome]} {outcome}"
        for outcome in _OUTCOMES
        if counts[outcome]
    ]
    lines = [line(f"Tests that used a drill: {', '.join(tally)}")] if tests else []
    for test in tests:
        own = [runs[index] for index in test["runs"]]
        # An audit's scorecard has its skipped drills, by reason.
        quiet = test["outcome"] == "passed" or (test["outcome"] == "skipped" and own[0]["family"])
        if everything or not quiet:
            errors = (f["check"] for r in own for f in r["findings"] if f["severity"] == "error")
            notes = [*dict.fromkeys(errors)] or [test["reason"]]
            notes.append(test["reruns"] and f"after {plural(test['reruns'], 'rerun')}")
            note = brief(", ".join(filter(None, notes)))
            lines.append(
                line(f"{test['outcome']:<8} {test['id']}", note and f"  ({note})", indent=2)
            )
    return plain(lines)


def repeat_command(run: Data) -> str:
    return printable(run["command"]) if run["command"] else ""


def put_back(command: Sequence[str]) -> str:
    """What a command has lost to redaction, and needs again. Empty if it has lost nothing."""
    places: dict[str, None] = {}
    for at, argument in enumerate(command):
        if MARK not in argument:
            continue
        if "--" in command[:at]:
            places["the app's command"] = None
        elif argument.startswith("--"):
            places[argument.partition("=")[0]] = None
        else:
            places[command[at - 1] if command[at - 1].startswith("--") else "the name"] = None
    if not places:
        return ""
    return f"Put back what {MARK} stands for in {' and '.join(places)}, or this is another run."


def result(run: Data) -> Iterator[Line]:
    """One line for a run, and the details if it has findings."""
    status = run["status"]
    notes = [plural(len(run["timeline"]), "request")]
    if run["allowed"]:
        notes.append(f"{len(run['allowed'])} allowed")
    note = brief(run["skipped"], 300) if status == "skipped" else ", ".join(notes)
    label = _LABELS[status], f"bold {_COLOURS[status]}"
    yield line(label, f"  {run['name']}  ", (f"({note})", "dim"), fit="keep")
    if run["findings"]:
        yield _BLANK
        yield from _details(run, 2)
        yield _BLANK


def totals(runs: Sequence[Data]) -> Line:
    parts: list[Span] = [
        (f"{count} {'passed with warnings' if status == 'warned' else status}", _COLOURS[status])
        for status, count in summary.counts(runs).items()
        if count
    ]
    if allowed := sum(len(run["allowed"]) for run in runs):
        parts.append((f"{plural(allowed, 'finding')} allowed", "dim"))
    spans = [span for part in parts for span in ((", ", ""), part)][1:]
    return line(*(spans or [("Nothing was run", "")]))


def scorecard(runs: Sequence[Data], *, full: bool = True) -> Iterator[Line]:
    if table := summary.families(runs):
        width = max(map(len, [*table, "family"]))
        heads = "".join(f"{status:>9}" for status in summary.STATUSES)
        yield line((f"{'family':<{width}}{heads}", "bold"), fit="keep")
        for family, counts in table.items():
            cells = [(f"{n or '-':>9}", _COLOURS[s] if n else "dim") for s, n in counts.items()]
            yield line(f"{family:<{width}}", *cells, fit="keep")
        yield _BLANK
    for number, cause in enumerate(summary.causes(runs), 1):
        yield from _cause(number, cause, runs) if full else _short_cause(cause, runs)
        yield _BLANK
    reasons: dict[str, list[Data]] = {}
    for run in runs:
        if run["status"] == "skipped":
            reasons.setdefault(run["skipped"], []).append(run)
    if reasons:
        yield line(("Skipped, and so not tested", "bold cyan"))
        for reason, skipped in reasons.items():
            yield line(brief(reason, 300), indent=2)
            yield line((_names(skipped, 12), "dim"), indent=4)
        yield _BLANK
    if names := summary.unwatched(runs):
        yield line(("Not watched, since the spy found no function", "bold cyan"))
        yield line(brief(", ".join(names), 600), indent=2)
        yield _BLANK
    if untested := summary.untested_tools(runs):
        yield line(("Offered, and never called: ", "bold cyan"), ", ".join(untested))
        yield _BLANK
    yield totals(runs)


def _cause(number: int, cause: Data, runs: Sequence[Data]) -> Iterator[Line]:
    run, finding = summary.example_of(cause, runs)
    members = [runs[index] for index in cause["runs"]]
    yield line(f"{number}. ", *_title(finding), _where(cause), fit="keep")
    yield from _explanation(finding, 3)
    yield line(
        (f"Seen in {plural(len(members), 'drill')}: ", "bold"), _names(members, 30), indent=3
    )
    yield _BLANK
    if len(members) > 1:
        yield line((f"In {run['name']}:", "dim"), indent=3)
    yield from timeline(run, [finding], 3)
    if summary.is_about_the_end(finding, run) or finding["request"] is None:
        yield from _ending(run, [finding], 3)
    yield from _repeat(run, 3)


def _short_cause(cause: Data, runs: Sequence[Data]) -> Iterator[Line]:
    example, finding = summary.example_of(cause, runs)
    members = sorted((runs[index] for index in cause["runs"]), key=lambda run: run is not example)
    yield line(*_title(finding), _where(cause))
    yield line(finding["message"].partition("\n")[0], indent=2)
    if finding["hint"]:
        yield line(("Fix: ", "bold"), brief(finding["hint"], 400), indent=2)
    yield line(("Seen in: ", "bold"), _names(members, 3), indent=2)


def _where(cause: Data) -> str:
    site = f" at {cause['site']}" if cause["site"] else ""
    return site + (f" when {' and '.join(cause['when'])}" if cause["when"] else "")


def _names(runs: Sequence[Data], limit: int) -> str:
    more = f" and {len(runs) - limit} more" if len(runs) > limit else ""
    return ", ".join(run["name"] for run in runs[:limit]) + more


def _details(run: Data, indent: int) -> Iterator[Line]:
    findings = errors_first(run["findings"])
    yield from timeline(run, findings, indent)
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding["check"]] += 1
        if seen[finding["check"]] > 3:
            continue
        if run["timeline"] or finding is not findings[0]:
            yield _BLANK
        where = f" at request {finding['request']}" if finding["request"] else ""
        times = f" (seen {finding['count']} times)" if finding["count"] > 1 else ""
        yield line(*_title(finding), where, (times, "dim"), indent=indent)
        yield from _explanation(finding, indent + 2)
    for check, count in seen.items():
        if count > 3:
            yield line((f"... and {count - 3} more of {check}", "dim"), indent=indent)
    yield from _ending(run, findings, indent)
    yield from _repeat(run, indent)


def _title(finding: Data) -> list[Span]:
    severity = finding["severity"]
    return [(severity, _SEVERITIES[severity]), (f" {finding['check']}", "bold")]


def _explanation(finding: Data, indent: int) -> Iterator[Line]:
    first, *rest = _split(finding["message"])
    yield line(first, indent=indent)
    for text in rest:
        yield line((text, _DIFF.get(text[:1], "")), indent=indent + 2, fit="keep")
    if finding["blame"] in BLAME:
        yield line((BLAME[finding["blame"]], "italic"), indent=indent)
    if finding["hint"]:
        first, *rest = _split(finding["hint"])
        yield line(("Fix: ", "bold green"), first, indent=indent)
        yield from (line(text, indent=indent + 5, fit="keep") for text in rest)


def _ending(run: Data, findings: Sequence[Data], indent: int) -> Iterator[Line]:
    outcome = run["outcome"]
    if not outcome or outcome["kind"] not in ENDINGS:
        return
    trace = outcome["trace"].strip("\n")
    if trace and any(trace in finding["message"] for finding in findings):
        return
    said = outcome["summary"] if outcome["summary"] not in trace else ""
    yield _BLANK
    title = ENDINGS[outcome["kind"]] + (":" if said or trace else ".")
    yield line((title, "bold"), f" {brief(said, 300)}", indent=indent)
    for text in _split(trace) if trace else ():
        yield line((text, "dim"), indent=indent + 2, fit="keep")


def _repeat(run: Data, indent: int) -> Iterator[Line]:
    if run["command"]:
        yield _BLANK
        yield line(("Repeat: ", "bold"), repeat_command(run), indent=indent, fit="keep")
        if note := put_back(run["command"]):
            yield line((note, "yellow"), indent=indent)


def _split(text: str) -> list[str]:
    return text.rstrip().replace("\r\n", "\n").expandtabs(4).split("\n")
