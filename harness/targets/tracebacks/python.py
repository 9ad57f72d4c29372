"""Reads Python's tracebacks: plain, chained, grouped, and in Rich's boxes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .raised import Frame, Raised, is_explicit, line_of, source_of

_HEADER = "Traceback (most recent call last)"
_FRAME = re.compile(r'  File "(?P<file>.*)", line (?P<line>\d+)(?:, in (?P<function>.*))?')
_EXCEPTION = re.compile(r"(?P<name>[^\W\d][\w.<>]*)(?::\s?(?P<message>.*))?")
_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
_GROUP_MARGIN = re.compile(r" +[|+]( |$)")
_GROUP_RULE = re.compile(r" +(\+-)?\+-+( (?P<member>\d+|\.\.\.) -+)?")
_BOX_TOP = re.compile(rf"(?P<margin>.*?)[╭┌+][─-]+ {re.escape(_HEADER)} [─-]+[╮┐+]")
_BOX_MEMBER = re.compile(r"[╭┌+][─-]+ Sub-exception #\d+ ")
_BOX_FRAME = re.compile(r"(?P<file>\S.*?):(?P<line>\d+) ?in ?(?P<function>[\w<>.]+)")
_BOX_CODE = re.compile(r"[❱>] +\d+ [│| ]*(?P<code>.*)")
_OUTERMOST = ("<module>", "_run_module_as_main")
_PRINTS_IT = re.compile(r"(print|format)_exc|\.exception\(|exc_info")


def read(text: str, script: str = "") -> list[Raised]:
    """Return each exception in the text, less those that are another's cause or member.

    `script` is the code that was given with `-c`.
    """
    if _HEADER not in text:
        return []
    found: list[Raised] = []
    lines = text.splitlines()
    for raised, chained, boxed in _exceptions(lines):
        for each in (raised, *raised.members):
            _look_at_source(each, script)
        # A logged traceback begins where it was caught. Boxes leave the outer frames out.
        first = raised.frames[0] if raised.frames else None
        raised.logged |= bool(
            first and (_is_caught(first, script) or not (boxed or first.function in _OUTERMOST))
        )
        if chained and found:
            raised.cause = found.pop()
        found.append(raised)
    return found


def _look_at_source(raised: Raised, script: str) -> None:
    for frame in raised.frames:
        if not frame.code:
            frame.code = line_of(_source(frame, script), frame.line).strip()
    if raised.frames:
        raised.explicit = is_explicit(raised.name, raised.frames[-1])


def _source(frame: Frame, script: str) -> str:
    return script if frame.file == "<string>" and script else source_of(frame.file)


def _is_caught(frame: Frame, script: str) -> bool:
    """Say whether the line is in a `try` whose handler prints a traceback, and raises nothing."""
    source = _source(frame, script)
    try:
        nodes = ast.walk(ast.parse(source)) if _PRINTS_IT.search(source) else ()
    except (SyntaxError, ValueError):  # written for another version of Python
        return False
    return any(
        _PRINTS_IT.search(ast.unparse(handler))
        and not any(isinstance(inner, ast.Raise) for inner in ast.walk(handler))
        for node in nodes
        if isinstance(node, ast.Try)
        and node.lineno <= frame.line <= (node.body[-1].end_lineno or 0)
        for handler in node.handlers
    )


def _exceptions(lines: list[str]) -> Iterator[tuple[Raised, bool, bool]]:
    """Yield each exception, whether it is chained to the one before, and whether it is in a box."""
    at, chained = 0, False
    while at < len(lines):
        line, raised = lines[at], None
        if box := _BOX_TOP.match(line):
            raised, at = _boxed(lines, at + 1, len(box["margin"]))
        elif line.endswith(f"+ Exception Group {_HEADER}:"):
            raised, at = _group(lines, at + 1)
        elif line.endswith(f"{_HEADER}:"):
            raised, at = _plain(lines, at + 1)
        else:
            chained, at = chained or line.lstrip().startswith(_CHAINED), at + 1
        if raised:
            yield raised, chained, bool(box)
            chained = False


def _plain(lines: list[str], at: int) -> tuple[Raised | None, int]:
    frames: list[Frame] = []
    below = 0  # how many lines below the last frame's first
    while at < len(lines) and (lines[at].startswith("  ") or _is_gap(lines, at)):
        line, below = lines[at], below + 1
        if found := _FRAME.fullmatch(line):
            frames.append(Frame(found["file"], int(found["line"]), found["function"] or ""))
            below = 0
        elif frames and below == 1 and line.startswith("    "):
            frames[-1].code = line.strip()
        elif frames and below == 2 and not line.strip(" ~^"):
            frames[-1].column = _indent(line) - _indent(lines[at - 1])
        at += 1
    return _named(lines, at, frames, "\n")


def _is_gap(lines: list[str], at: int) -> bool:
    """Say whether this is the empty line that Python 3.11 may write in place of a frame's marks."""
    return not lines[at] and any(map(_FRAME.fullmatch, lines[at + 1 : at + 2]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _named(lines: list[str], at: int, frames: list[Frame], joint: str) -> tuple[Raised | None, int]:
    """Read the exception's own line, and any further lines of its message."""
    found = _EXCEPTION.fullmatch(lines[at]) if at < len(lines) else None
    if not found:
        return None, at
    message, at = [found["message"] or ""], at + 1
    while at < len(lines) and lines[at].strip() and not _begins_another(lines[at]):
        message.append(lines[at])
        at += 1
    return Raised(found["name"], joint.join(message), frames), at


def _begins_another(line: str) -> bool:
    return _HEADER in line or line.startswith("Exception ignored") or bool(_BOX_MEMBER.match(line))


def _group(lines: list[str], at: int) -> tuple[Raised | None, int]:
    parts: list[list[str]] = [[]]  # the group's own lines, then each member's
    while at < len(lines):
        if rule := _GROUP_RULE.fullmatch(lines[at]):
            parts += [[]] if rule["member"] else []
        elif margin := _GROUP_MARGIN.match(lines[at]):
            parts[-1].append(lines[at][margin.end() :])
        else:
            break
        at += 1
    group = _plain(parts[0], 0)[0]
    if group:
        members = filter(None, map(_last_of_chain, parts[1:]))
        group.members = [m for m in members if not re.search(r"sub-exceptions?\)", m.message)]
    return group, at


def _last_of_chain(lines: list[str]) -> Raised | None:
    last = None
    for raised, _, _ in _exceptions(lines):
        _look_at_source(raised, "")
        raised.cause, last = last, raised
    return last or _named(lines, 0, [], "\n")[0]  # one that was never raised has no frames


def _boxed(lines: list[str], at: int, margin: int) -> tuple[Raised | None, int]:
    if margin:  # a log handler's, beside the time and the level
        lines = [line[margin:] for line in lines]
    inside, at = _inside_box(lines, at)
    raised, at = _named(lines, at, _box_frames(inside), "")
    if raised:
        raised.logged = bool(margin)
        while start := _next_member(lines, at):
            inside, at = _inside_box(lines, start)
            if member := _last_of_chain(inside):
                raised.members += member.members or [member]
    return raised, at


def _next_member(lines: list[str], at: int) -> int | None:
    for index in range(at, min(at + 2, len(lines))):
        if _BOX_MEMBER.match(lines[index]):
            return index + 1
    return None


def _inside_box(lines: list[str], at: int) -> tuple[list[str], int]:
    inside = []
    while at < len(lines) and lines[at].startswith(("│", "|")):
        inside.append(lines[at].rstrip()[2:-1].rstrip())
        at += 1
    return inside, at + 1


def _box_frames(lines: list[str]) -> list[Frame]:
    frames: list[Frame] = []
    place = ""  # a long one is folded, also in mid-word
    for line in [*lines, ""]:
        code = _BOX_CODE.match(line)
        if line and not code and line[0] not in " ╭│╰+|":
            if _BOX_FRAME.fullmatch(place) and _BOX_FRAME.fullmatch(line):
                frames += _box_frame(place)
                place = ""
            place += line
            continue
        frames += _box_frame(place)
        place = ""
        if code and frames:
            frames[-1].code = code["code"]
    return frames


def _box_frame(place: str) -> list[Frame]:
    found = _BOX_FRAME.fullmatch(place)
    return [Frame(found["file"], int(found["line"]), found["function"])] if found else []
