"""The text that describes one run: its conversation, its findings and how it ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from tooldrill.harness.targets.shell import printable
from tooldrill.mockserver.support.redact import MARK

from .data import Data
from .lines import BLANK, Line, Span, brief, line, plain, plural
from .timeline import errors_first, timeline, without_miss

BLAME = {
    "scenario": "The scenario or cassette does not fit what the app did. Either may be wrong.",
    "setup": "The cause is in how the test is set up, and says nothing about the app's loop.",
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
COLOURS = {"passed": "green", "failed": "red", "warned": "yellow", "skipped": "cyan"}
_SEVERITIES = {"error": "bold red", "warning": "bold yellow"}
_DIFF = {"+": "green", "-": "red", "@": "cyan"}


def failure_text(run: Data) -> str:
    """Write one run's conversation and findings as plain text."""
    return plain(_details(run, 0))


def repeat_command(run: Data) -> str:
    return printable(run["command"]) if run["command"] else ""


def put_back(command: Sequence[str]) -> str:
    """Tell the user which redacted parts of a command to put back, if there are any."""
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
    """Give one line for a run, and the details if it has findings."""
    status = run["status"]
    notes = [plural(len(run["timeline"]), "request")]
    if run["allowed"]:
        notes.append(f"{len(run['allowed'])} allowed")
    note = brief(run["skipped"], 300) if status == "skipped" else ", ".join(notes)
    label = _LABELS[status], f"bold {COLOURS[status]}"
    yield line(label, f"  {run['name']}  ", (f"({note})", "dim"), fit="keep")
    if run["findings"]:
        yield BLANK
        yield from _details(run, 2)
        yield BLANK


def _details(run: Data, indent: int) -> Iterator[Line]:
    findings = errors_first(run["findings"])
    yield from timeline(run, findings, indent)
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding["check"]] += 1
        if seen[finding["check"]] > 3:
            continue
        if run["timeline"] or finding is not findings[0]:
            yield BLANK
        place = f" at request {finding['request']}" if finding["request"] else ""
        times = f" (seen {finding['count']} times)" if finding["count"] > 1 else ""
        yield line(*title(finding), place, (times, "dim"), indent=indent)
        yield from explanation(finding, indent + 2)
    for check, count in seen.items():
        if count > 3:
            yield line((f"... and {count - 3} more of {check}", "dim"), indent=indent)
    yield from ending(run, findings, indent)
    yield from repeat(run, indent)


def title(finding: Data) -> list[Span]:
    severity = finding["severity"]
    return [(severity, _SEVERITIES[severity]), (f" {finding['check']}", "bold")]


def explanation(finding: Data, indent: int) -> Iterator[Line]:
    first, *rest = _split(finding["message"])
    yield line(first, indent=indent)
    for text in rest:
        yield line((text, _DIFF.get(text[:1], "")), indent=indent + 2, fit="keep")
    if finding["proof"]:
        yield line((f"Proof ({finding['proof']}): ", "bold"), finding["proof_text"], indent=indent)
    if finding["blame"] in BLAME:
        yield line((BLAME[finding["blame"]], "italic"), indent=indent)
    if finding["hint"]:
        first, *rest = _split(finding["hint"])
        yield line(("Fix: ", "bold green"), first, indent=indent)
        yield from (line(text, indent=indent + 5, fit="keep") for text in rest)


def ending(run: Data, findings: Sequence[Data], indent: int) -> Iterator[Line]:
    outcome = run["outcome"]
    if not outcome or outcome["kind"] not in ENDINGS:
        return
    trace = without_miss(outcome["trace"], findings).strip("\n")
    if trace and any(trace in finding["message"] for finding in findings):
        return
    said = without_miss(outcome["summary"], findings)
    said = "" if said in trace else said
    yield BLANK
    heading = ENDINGS[outcome["kind"]] + (":" if said or trace else ".")
    yield line((heading, "bold"), f" {brief(said, 300)}", indent=indent)
    for text in _split(trace) if trace else ():
        yield line((text, "dim"), indent=indent + 2, fit="keep")


def repeat(run: Data, indent: int) -> Iterator[Line]:
    if run["command"]:
        yield BLANK
        yield line(("Repeat: ", "bold"), repeat_command(run), indent=indent, fit="keep")
        if note := put_back(run["command"]):
            yield line((note, "yellow"), indent=indent)


def _split(text: str) -> list[str]:
    return text.rstrip().replace("\r\n", "\n").expandtabs(4).split("\n")
