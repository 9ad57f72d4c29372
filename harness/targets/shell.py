"""Fills in a command line's placeholders, so that a prompt always stays text."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import PureWindowsPath

from tooldrill.mockserver.support.errors import UsageError

PLACEHOLDER, VARIABLE = "{prompt}", "TOOLDRILL_PROMPT"
SESSION, SESSION_VARIABLE = "{session}", "TOOLDRILL_SESSION"
BASE_URL = "{base_url}"
_SHELLS = re.compile(r"(ba|da|z|k|a)?sh")
_INTERPRETERS = re.compile(r"python[\d.]*|py|node|deno|bun|ruby|perl|php|fish")
_WINDOWS_SHELLS = re.compile(r"(cmd|powershell|pwsh)(\.exe)?|.*\.(bat|cmd)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def located(command: Sequence[str]) -> list[str]:
    """Return the command with its program looked up on PATH, as a shell would find it.

    Windows would look beside our own interpreter first, and so run a `python` that lacks the app's
    packages. Nor would it find `npm`, which is a `.cmd`.
    """
    program, *rest = command
    found = shutil.which(program) or (program if os.path.dirname(program) else None)
    if found is None:
        raise UsageError(f"cannot run {program}: No such file or directory on PATH")
    return [found, *rest]


def names_session(command: Sequence[str]) -> bool:
    """Say whether the command takes a chat's id from us."""
    return any(SESSION in argument or SESSION_VARIABLE in argument for argument in command)


def with_values(command: Sequence[str], prompt: str, chat_id: str, base_url: str) -> list[str]:
    """Fill in every placeholder. The prompt comes last, so that its own braces stay text."""
    ours = [part.replace(SESSION, chat_id).replace(BASE_URL, base_url) for part in command]
    return with_prompt(ours, prompt)


def variables(prompt: str, chat_id: str) -> dict[str, str]:
    """Return the variables that hold the same values as the placeholders."""
    return {VARIABLE: prompt, SESSION_VARIABLE: chat_id} if chat_id else {VARIABLE: prompt}


def with_prompt(command: Sequence[str], prompt: str) -> list[str]:
    """Put the prompt in place of `{prompt}`. In a shell's script, the variable goes there."""
    if re.search(r"[\0\ud800-\udc7f\udd00-\udfff]", prompt):
        raise UsageError("the prompt holds a character that no command line can carry")
    filled, program, is_code = [], "", False
    for argument in command:
        name = PureWindowsPath(argument).name.lower()
        if PLACEHOLDER not in argument:
            filled.append(argument)
        elif is_code and _SHELLS.fullmatch(program):
            filled.append(_in_script(argument))
        elif is_code or _WINDOWS_SHELLS.fullmatch(program):
            raise UsageError(
                f"{program} would run {PLACEHOLDER} as code. Read the variable {VARIABLE} instead."
            )
        else:
            filled.append(argument.replace(PLACEHOLDER, prompt))
        if _SHELLS.fullmatch(stem := name.removesuffix(".exe")) or _INTERPRETERS.fullmatch(stem):
            program = stem
        elif _WINDOWS_SHELLS.fullmatch(name):
            program = name
        elif (
            not argument.startswith("-")
            and argument != "pipefail"
            and not _WINDOWS_SHELLS.fullmatch(program)
        ):
            program = ""  # a script, whose own options follow
        flag = r"-[a-z]*c[a-z]*" if _SHELLS.fullmatch(program) else r"-[cepr]|--eval"
        is_code = bool(program and re.fullmatch(flag, argument))
    return filled


def _in_script(script: str) -> str:
    quote = ""

    def token(found: re.Match[str]) -> str:
        nonlocal quote
        if found[0] == PLACEHOLDER:
            return (
                f'{quote}"${VARIABLE}"{quote}'  # closes the quotes around it, and opens them again
            )
        mark = found[0][-1]
        if (len(found[0]) == 1 or quote == "'") and mark in "'\"" and quote in ("", mark):
            quote = "" if quote else mark
        return found[0]

    return re.sub(r"""\{prompt\}|\\[\\'"]|['"]""", token, script)


def printable(command: Sequence[str]) -> str:
    """Quote a command so that it can be pasted into a shell."""
    if os.name == "nt":
        return subprocess.list2cmdline(command)
    return " ".join(map(_quoted, command))


def _quoted(argument: str) -> str:
    if not _CONTROL.search(argument):
        return shlex.quote(argument)
    bare = argument.replace("\\", "\\\\").replace("'", "\\'")
    return "$'" + _CONTROL.sub(lambda c: "".join(f"\\x{b:02x}" for b in c[0].encode()), bare) + "'"
