"""A conversation in a few lines, with the faulty requests marked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tooldrill.harness.judge.checks.replay import MISS

from .data import Data
from .lines import Line, Span, brief, line, plural

_WHOLE = 6  # a conversation of up to this many requests is never folded
_MARKS = 3  # how many faulty requests get their context shown
_ROWS = 6  # for each side of one exchange

_Row = tuple[str, list[Span]]  # who speaks, and what
_COLOURS = {"user": "cyan", "tool": "green", "model": "magenta", "api": "red"}


def timeline(run: Data, findings: Sequence[Data], indent: int) -> Iterator[Line]:
    """Lay out the conversations that these findings are about."""
    steps = run["timeline"]
    if not steps:
        return
    by_number = {step["request"]: step for step in steps}
    marks: dict[int, str] = {}
    for finding in errors_first(findings):
        if finding["request"] in by_number:
            marks.setdefault(finding["request"], finding["severity"])
    focus = [by_number[number] for number in list(marks)[:_MARKS]]
    focus = focus or [next((s for s in reversed(steps) if s["conversation"]), steps[-1])]
    wanted = {step["conversation"] for step in focus}
    if wanted == {None}:  # a side request makes sense only beside the conversation before it
        earlier = [s for s in steps if s["conversation"] and s["request"] < focus[0]["request"]]
        wanted.update(step["conversation"] for step in earlier[-1:])
    ours = [step for step in steps if step["conversation"] in wanted]

    shown = set(range(len(ours))) if len(ours) <= _WHOLE else {0, len(ours) - 1}
    for step in focus:
        at = ours.index(step)
        shown.update(range(max(0, at - 1), min(len(ours), at + 2)))
    shown.update([at + 1 for at in shown if at + 2 in shown])  # folding one request saves nothing
    width, previous = len(str(ours[-1]["request"])), -1
    times = [_time(step) for step in ours]
    time_width = max(map(len, times))
    notes_indent = indent + time_width + width + 4
    for at in sorted(shown):
        if at > previous + 1:
            gap = f"... {plural(at - previous - 1, 'more request')} ..."
            yield line((gap, "dim"), indent=notes_indent)
        mark = marks.get(ours[at]["request"])
        step = _with_short_error(ours[at], findings)
        yield from _step(step, mark, times[at].rjust(time_width), width, indent)
        previous = at
    if others := len(steps) - len(ours):
        note = f"({plural(others, 'request')} outside this conversation not shown)"
        yield line((note, "dim"), indent=notes_indent)


def errors_first(findings: Sequence[Data]) -> list[Data]:
    return sorted(findings, key=lambda finding: finding["severity"] != "error")


def without_miss(text: str, findings: Sequence[Data]) -> str:
    """Cut a text where it starts to quote a miss, which the finding shows better.

    The API's error quotes the miss, and so does the exception that the app's client raises.
    """
    starts = (each["message"].partition("\n")[0][:30] for each in findings if _is_miss(each))
    at = next((text.index(start) for start in starts if start in text), None)
    return text if at is None else f"{text[:at]}..."


def _with_short_error(step: Data, findings: Sequence[Data]) -> Data:
    error = step["error"]
    if error and without_miss(error["message"], findings) != error["message"]:
        return {**step, "error": {**error, "message": "The cassette does not have this request."}}
    return step


def _is_miss(finding: Data) -> bool:
    return bool(finding["check"] == MISS.id)


def _time(step: Data) -> str:
    """Say when the request came, counted from the run's first one."""
    return "" if step["seconds"] is None else f"{step['seconds']:.1f}s "


def _step(step: Data, mark: str | None, time: str, width: int, indent: int) -> Iterator[Line]:
    style = {None: "dim", "error": "bold red", "warning": "bold yellow"}[mark]
    gutter = f"{time}{'>' if mark else ' '} {step['request']:>{width}}  "
    for who, spans in [*_few(list(_sent(step))), *_few(list(_answer(step)))]:
        # The app's words come last, so that wide or right-to-left text moves nothing else.
        label = f"{who:<7}", _COLOURS.get(who, "dim")
        yield line((gutter, style), label, *spans, indent=indent, fit="clip")
        gutter = " " * len(gutter)


def _few(rows: list[_Row]) -> list[_Row]:
    if len(rows) <= _ROWS:
        return rows
    return [*rows[:2], ("", [(f"... {len(rows) - 5} more ...", "dim")]), *rows[-3:]]


def _sent(step: Data) -> Iterator[_Row]:
    if step["dialect"] is None:
        yield "app", [(brief(step["endpoint"]), "")]
    elif step["repeats"]:
        yield "app", [(f"(request {step['repeats']} again)", "dim")]
    elif not step["sent"]:
        yield "app", [("(nothing new)", "dim")]
    else:
        for message in step["sent"]:
            role, text = message["role"], message["text"]
            if role == "tool":
                name = brief(message["tool"] or message["call_id"] or "?", 64)
                yield role, [(name, "bold"), (" -> ", "dim"), _words(text)]
            elif role == "assistant":
                calls = [span for call in message.get("calls", ()) for span in _call(call)]
                yield "app", [("(as the model) ", "dim"), *(calls[:2] or [_words(text)])]
            else:
                yield role, [(brief(text, 80), "dim") if role == "system" else _words(text)]


def _answer(step: Data) -> Iterator[_Row]:
    reply, error = step["reply"], step["error"]
    notes = [f"fault: {step['fault']}"] if step["fault"] else []
    if step["lost"]:
        notes.append("the app had stopped waiting")
    if reply and not reply["complete"]:
        notes.append("broke off")
    if reply and reply["finish"] in ("length", "content_filter"):
        notes.append(f"finish_reason: {reply['finish']}")
    tag = [(f"[{', '.join(notes)}] ", "yellow")] if notes else []
    if error:
        yield "api", [*tag, (f"HTTP {error['status']} ", "red"), _words(error["message"])]
    elif reply:
        rows = [_call(call) for call in reply["calls"]]
        if reply["refusal"]:
            rows.insert(0, [("(refuses) ", "dim"), _words(reply["refusal"])])
        elif reply["text"] or not rows:
            rows.insert(0, [_words(reply["text"] or "")])
        for row in rows:
            yield "model", [*tag, *row]
            tag = []
    elif step["dialect"]:
        yield "api", [*tag, ("(no reply that can be read)", "dim")]


def _call(call: Data) -> list[Span]:
    return [(brief(call["name"], 64), "bold"), (f"({brief(call['arguments'])})", "")]


def _words(text: str) -> Span:
    return (brief(text), "") if text.strip() else ("(empty)", "dim")
