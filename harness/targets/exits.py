"""Works out how an app ended, from its exception or from its exit."""

from __future__ import annotations

import os
import re
import signal
import sys
from dataclasses import replace
from functools import lru_cache

from tooldrill.harness.judge import heuristics
from tooldrill.harness.judge.evidence import Doubt, Outcome
from tooldrill.mockserver.support import values

from .tracebacks import node, python, raised
from .tracebacks.raised import Frame, Raised

_FRAMES = 2
_TAIL_LINES = 8
_LOG_CHARS = 64 * 1024
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\]8;.*?(?:\x1b\\|\x07)")
_FAULTS = ("SIGABRT", "SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP")
_FAULT_NUMBERS = {getattr(signal, name) for name in _FAULTS if hasattr(signal, name)}
_Origin = tuple[bool, Doubt]  # whether it is a crash, and why that is not sure
_CRASH: _Origin = True, ""
_ON_PURPOSE: _Origin = False, ""


def of_exception(error: BaseException) -> Outcome:
    if isinstance(error, SystemExit):
        return _of_system_exit(error)
    if isinstance(error, OSError) and "reading from stdin" in str(error):  # pytest's
        return replace(_of_raised(raised.of_exception(error)), kind="input_ended")
    return _of_raised(raised.of_exception(error))


def _of_system_exit(error: SystemExit) -> Outcome:
    if error.code in (0, None):
        return Outcome("returned", code=0)
    summary = values.clip(f"sys.exit({error.code!r})", 300)
    if not isinstance(error.code, int):
        return Outcome("gave_up", summary, code=1, said=str(error.code))
    if error.__context__:  # it exits from a handler, so it saw the failure
        return Outcome("gave_up", summary, code=error.code)
    return Outcome("crashed", summary, code=error.code, doubt="silent")


def of_exit(code: int, stdout: str, stderr: str, script: str = "") -> Outcome:
    """Return how a command ended.

    `script` is the code that Python was given with `-c`.
    """
    errors, printed = (_COLOUR.sub("", text).replace("\r\n", "\n") for text in (stderr, stdout))
    return replace(_of_exit(code, stdout, printed, errors, script), log=errors[-_LOG_CHARS:])


def _of_exit(code: int, stdout: str, printed: str, errors: str, script: str) -> Outcome:
    if code == 0:
        return Outcome("returned", output=stdout, code=0, said=f"{errors}\n{printed}")
    tail = tail_of(errors)
    if code < 0 and sys.platform != "win32":
        doubt: Doubt = "" if -code in _FAULT_NUMBERS else "killed"
        return Outcome("crashed", f"signal {-code}", trace=tail, output=stdout, doubt=doubt)
    found = _printed(errors, script) or _printed(printed, script)
    if fatal := [each for each in found if not each.logged]:
        return replace(_of_raised(fatal[-1]), output=stdout)
    last_line = values.clip(tail.strip().rpartition("\n")[2].strip(), 200)
    summary = f"exit code {code}" + (f" ({last_line})" if last_line else "")
    ended = Outcome("crashed", summary, "", tail, stdout, code=code, said=f"{errors}\n{printed}")
    if found:
        logged = _of_raised(found[-1])
        if logged.kind == "crashed" and _is_last(found[-1], errors or printed):
            return replace(logged, output=stdout, code=code, doubt="logged")
    elif heuristics.may_be_stack_trace(errors):
        return replace(ended, doubt="foreign")
    if code - 128 in _FAULT_NUMBERS:  # as a shell passes a signal on
        return replace(ended, doubt="killed")
    return replace(ended, kind="gave_up") if errors.strip() else replace(ended, doubt="silent")


def of_death(code: int, output: str) -> Outcome:
    """Return the outcome of a service that has ended. That is a crash, whatever its exit code."""
    text = _COLOUR.sub("", output)
    how = f"signal {-code}" if code < 0 else f"exit code {code}"
    if found := _printed(text, ""):
        last = _of_raised(found[-1])
        summary = f"{last.summary}, and the service died"
        return Outcome("crashed", summary, last.exception, last.trace, died=True)
    return Outcome("crashed", f"the service died with {how}", trace=tail_of(text), died=True)


def of_service_output(output: str, outlived: str, *, user_got_error: bool) -> Outcome | None:
    """Return the failure that a service printed after its last request to the model, if any.

    `outlived` is what it printed earlier in the turn. It went on after that, so it handles it.
    """

    def place(error: Raised) -> tuple[str, list[tuple[str, int]]]:
        return error.name, [(frame.file, frame.line) for frame in error.frames]

    handled = list(map(place, _printed(_COLOUR.sub("", outlived), "")))
    errors = [e for e in _printed(_COLOUR.sub("", output), "") if place(e) not in handled]
    if not user_got_error:  # only what got past the app's own code to the server's
        errors = [e for e in errors if e.frames and not heuristics.is_apps(e.frames[0].file)]
    if not errors:
        return None
    outcome = _of_raised(errors[-1])
    if user_got_error:
        return outcome
    return replace(outcome, doubt="unseen") if outcome.kind == "crashed" else None


def tail_of(text: str) -> str:
    return "\n".join(text.splitlines()[-_TAIL_LINES:])


def _printed(text: str, script: str) -> list[Raised]:
    return python.read(text, script) or node.read(text)


def _is_last(error: Raised, text: str) -> bool:
    """Say whether the app had nothing of its own to say after it."""
    last = text.strip().rpartition("\n")[2]
    return last.startswith((error.name, " ", "}"))


def _of_raised(error: Raised) -> Outcome:
    if error.members:  # the worst of them stands for the group
        members = [
            replace(
                member,
                frames=[*error.frames, *member.frames],
                explicit=member.explicit if member.frames else error.explicit,
            )
            for member in error.members
        ]
        return min(map(_of_raised, members), key=lambda o: (o.kind != "crashed", bool(o.doubt)))
    crashed, doubt = _origin(error)
    first_line = error.message.strip().partition("\n")[0]
    summary = values.clip(f"{error.name}: {first_line}" if first_line else error.name, 300)
    here = '"' + os.path.join(os.getcwd(), "")
    frames = [str(frame).replace(here, '"', 1) for frame in _own_frames(error.frames)]
    return Outcome(
        "input_ended" if _is_end_of_input(error) else "crashed" if crashed else "gave_up",
        summary,
        error.name,
        "\n".join([*frames, summary]),
        doubt=doubt,
        said=error.message,
        bases=error.bases,
    )


def _is_end_of_input(error: Raised) -> bool:
    """Say whether this is how Python's `input` or Node's `readline` reports the end of input."""
    return error.name == "EOFError" or error.message.startswith("readline was closed")


def _origin(error: Raised) -> _Origin:
    """Say whether somebody meant the app to end, going by the code that the exception came from."""
    if not error.frames:
        return True, "no_source"
    file = error.frames[-1].file
    if heuristics.is_ours(file):  # a stub's, in place of a tool's
        return _CRASH
    if error.name == "AttributeError" and error.frames[-1].function == "__getattr__":
        return _CRASH  # a class such as pydantic's raises it in Python's own place
    if heuristics.is_connection(file):
        return _ON_PURPOSE
    if error.explicit is None:
        return True, "no_source"
    if not error.explicit:
        return _CRASH
    library = heuristics.library_of(file)
    if library is None or heuristics.is_http_client(file):
        return _ON_PURPOSE
    frames = [frame for frame in error.frames if heuristics.library_of(frame.file) == library]
    if library and any(map(_is_about_models, frames)):
        return _ON_PURPOSE
    if not library or any(heuristics.takes_text(frame.function) for frame in frames):
        return _CRASH
    # A library for retries, say, only passes on what it caught.
    return _origin(error.cause) if error.cause else (True, "library")


def _is_about_models(frame: Frame) -> bool:
    shown = f"{os.path.basename(frame.file)} {frame.function} {frame.code}"
    return heuristics.is_about_models(shown) or _file_is_about_models(frame.file)


@lru_cache(maxsize=256)
def _file_is_about_models(file: str) -> bool:
    return heuristics.is_about_models(raised.source_of(file))


def _own_frames(frames: list[Frame]) -> list[Frame]:
    """Return the app's last frames. An installed app is the first library its launcher calls."""
    frames = [frame for frame in frames if not heuristics.is_ours(frame.file)] or frames
    own = [f for f in frames if heuristics.is_apps(f.file) and not _is_launcher(f)]
    if not own:
        names = [heuristics.library_of(frame.file) for frame in frames]
        installed = [f for f, name in zip(frames, names, strict=True) if name]
        about_models = (f for f in installed if _is_about_models(f))
        first = next(about_models, installed[0] if installed else None)
        own = [f for f in installed if first and _same_library(f, first)]
    return own[-_FRAMES:] or frames[-1:]


def _is_launcher(frame: Frame) -> bool:
    return frame.function == "<module>" and os.path.basename(os.path.dirname(frame.file)) == "bin"


def _same_library(one: Frame, other: Frame) -> bool:
    return heuristics.library_of(one.file) == heuristics.library_of(other.file)
