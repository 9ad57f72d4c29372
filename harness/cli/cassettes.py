"""The `record` and `diff` commands."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from tooldrill.harness import settings as project
from tooldrill.harness.files import compare, convert, loading
from tooldrill.harness.files.recording import Plan, Recording
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.lines import visible
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import redactor_for
from tooldrill.harness.targets import shell
from tooldrill.harness.targets.base import Turn, turns_in
from tooldrill.mockserver import cassette
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.cassette.comparing import Comparer
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import FileError, UsageError

from . import inputs
from .runner import Runner, data_of, finish, stdin_of
from .stderr import complain

_RECORDING_SECONDS = 600


def record(options: Namespace) -> int:
    settings, path = inputs.settings_of(options), Path(options.cassette)
    if not options.timeout:  # a real model is slow, and a person may be typing
        settings = replace(settings, timeout=max(settings.timeout, _RECORDING_SECONDS))
    tapes = _cassettes_in(path, options) if path.is_dir() else [None]
    runs, options.reporter.planned = options.reporter.runs, len(tapes)
    target, lost = cache(lambda: Runner(options, attached=True).target), False
    for tape in tapes:
        file = Path(tape.name) if tape else path
        plan = Plan(file, options.upstream, only_changed=options.changed, prompt=options.prompt)
        recording, keep = Recording(str(file), plan, settings), False
        try:
            if tape:
                opening, typed, turns = said_in(tape)
                result = recording.play(target(), opening, typed, turns=turns)
                _require_same_question(tape, opening, result)
            else:
                prompt = _prompt_of(recording, options)
                stdin = f"{prompt}\n" if prompt is not None else None
                result = recording.play(target(), prompt or "", stdin)
            keep = _ended_well(result)
        finally:
            note = recording.close(ended_well=keep)
            if recording.lost:
                complain(note)
        runs.append(data_of(result, options))
        Terminal(sys.stderr).run(runs[-1])
        if note and not recording.lost:
            complain(note)
        lost |= recording.lost
    return finish(runs, options) or int(lost)


def _prompt_of(recording: Recording, options: Namespace) -> str | None:
    # The user's turns may come on standard input.
    typed = inputs.is_service(options) or shell.names_session(options.command)
    needed = not typed and any(shell.PLACEHOLDER in part for part in options.command)
    if recording.prompt is None and needed:
        raise UsageError(f"the command has {shell.PLACEHOLDER}, so give --prompt")
    return recording.prompt


def _cassettes_in(folder: Path, options: Namespace) -> Sequence[Cassette | None]:
    """Open a folder's cassettes at once, so that a damaged one stops us before any paid request."""
    if not options.changed:
        raise FileError(str(folder), "is a folder. Name a file, or give --changed to update it")
    if options.prompt is not None:
        raise UsageError("each cassette in a folder has its own prompt, so leave out --prompt")
    writable = [name for name in loading.paths([str(folder)]) if name.endswith((".yaml", ".yml"))]
    tapes = [file for file in map(loading.load, writable) if type(file) is Cassette]
    if not tapes:
        raise FileError(str(folder), "the folder has no cassette in YAML")
    return tapes


def said_in(tape: Cassette) -> tuple[str, str, list[Turn]]:
    """Return what the user said in a recording: as a prompt, as standard input, and as turns."""
    scripts = convert.scenarios(tape)
    prompt = (scripts[0].prompt if scripts else tape.prompt) or ""
    turns = [replace(turn, user=n) for n, each in enumerate(scripts) for turn in turns_in(each)]
    return prompt, "".join(map(stdin_of, scripts)), turns


def _require_same_question(tape: Cassette, opening: str, run: Run) -> None:
    """Stop before a command that ignores the prompt turns each cassette into the same chat."""
    recorded = (interaction.read()[0] for interaction in tape.interactions)
    sent = [exchange.request for exchange in run.exchanges]
    if any(sent) and not _is_said_in(sent, opening) and _is_said_in(recorded, opening):
        raise UsageError(
            f"the app did not send the prompt of {tape.name}, so that file and the rest are left "
            f"as they were. Put {shell.PLACEHOLDER} in the command. If the question is meant to "
            "change, name that file alone"
        )


def _is_said_in(requests: Iterable[Request | None], words: str) -> bool:
    messages = (message for request in requests if request for message in request.messages)
    wanted = values.folded(words)
    return any(wanted in values.folded(message.text) for message in messages)


def _ended_well(run: Run) -> bool:
    assert run.outcome is not None
    return run.outcome.kind in ("returned", "input_ended") or run.outcome.declared


def diff(options: Namespace) -> int:
    lists = {name: getattr(options, name) for name in ("redact", "ignore", "loose")}
    settings = project.load(Path.cwd()).adding(**lists)
    # Only --loose counts here: a reviewer wants to see the changes that the setting lets replay.
    comparer = Comparer(redactor_for(settings), settings.ignore, options.loose, echoes=True)
    old, new = Path(options.old), Path(options.new)
    if missing := [path for path in (old, new) if not path.exists()]:
        raise FileError(str(missing[0]), "there is no such file or folder")
    if old.is_dir() != new.is_dir():
        raise UsageError(
            f"only one of {old} and {new} is a folder. Give two cassettes, or two folders"
        )
    try:
        if old.is_dir():
            lines = list(compare.of_folders(old, new, comparer))
        else:
            tapes = cassette.load(options.old), cassette.load(options.new)
            lines = list(compare.differences(*tapes, comparer))
    except RecursionError:
        raise UsageError("a request nests too deeply to compare") from None
    kind = "folders" if old.is_dir() else "cassettes"
    print("\n".join(map(visible, lines)) or f"The two {kind} mean the same.")
    return int(bool(lines))
