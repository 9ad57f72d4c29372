"""The options that several commands share, in the groups that `--help` shows."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from tooldrill.harness.report_options import REPORTS

Add = Callable[..., object]  # the `add_argument` of a parser or of a group
LOOSE_HELP = "let this part differ from the cassette: system, descriptions or extra_tools"


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """Make an argparse type that accepts a number above 0."""

    def convert(text: str) -> float:
        try:
            if 0 < (number := kind(text)) < 1e7:
                return number
        except ValueError:
            pass
        raise ArgumentTypeError(f"expected a number above 0, got {text!r}")

    return convert


def value(add: Add, flag: str, metavar: str, text: str, **more: Any) -> None:
    add(flag, metavar=metavar, help=text, **more)


def repeatable(add: Add, flag: str, metavar: str, text: str) -> None:
    add(flag, metavar=metavar, help=text, action="append", default=[])


def switch(add: Add, flag: str, text: str) -> None:
    add(flag, action="store_true", help=text)


def add_tools(parser: ArgumentParser, *, replays: bool) -> None:
    """Add the options that choose tools. `replays` is for `run`, whose files choose the calls."""
    add = parser.add_argument_group("which of the app's tools may run").add_argument
    switch(add, "--stub-tools", "run no tool, and answer each call with a made-up value")
    repeatable(add, "--stub", "NAME[=JSON]", "answer for this tool, with a made-up value or JSON")
    repeatable(add, "--tool", "NAME", "let this tool really run")
    if replays:
        switch(add, "--replay-tools", "run no tool, and answer each call from the cassette")
    else:
        switch(add, "--all-tools", "let every tool really run")


def add_prompt(add: Add) -> None:
    text = "the user's message. The app gets it as {prompt}, in TOOLDRILL_PROMPT and on stdin"
    value(add, "--prompt", "TEXT", text)
    text = "take realistic arguments for the calls from this scenario or cassette"
    value(add, "--from", "FILE", text, dest="source")


def add_app(parser: ArgumentParser, *, can_spy: bool) -> None:
    """Add the options on how the app is started and how it reaches us."""
    group = parser.add_argument_group(
        "how the app is run",
        "In CMD, {prompt} stands for the user's message, {base_url} for tooldrill's URL, and "
        "{session} for the id of one user's chat.",
    )
    add, add_either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    repeatable(add, "--base-url-variable", "NAME", "also put tooldrill's URL in this variable")
    text = "answer for https://HOST as the app's proxy, if its URL cannot be changed"
    repeatable(add, "--intercept", "HOST", text)
    repeatable(add, "--leave-provider", "NAME", "let the app use this provider's real key and URL")
    text = "start the app as a service on {port}. The command after -- is then its client"
    value(add_either, "--service", "CMD", text)
    text = "listen on this port, for a service that is already running and points at it"
    value(add_either, "--port", "N", text, dest="own_port", type=positive(int))
    if can_spy:
        switch(add, "--cold", "start a Python app afresh for each run, and do not reuse imports")
        switch(add, "--no-spy", "do not watch the tools inside a Python app")


def add_judging(parser: ArgumentParser) -> None:
    """Add the options of every command that gives a verdict."""
    _add_verdict(parser.add_argument_group("what fails the run").add_argument)
    _add_api(parser.add_argument_group("the API that tooldrill plays").add_argument)
    _add_limits(parser.add_argument_group("limits").add_argument)
    _add_reports(parser.add_argument_group("reports").add_argument)


def _add_verdict(add: Add) -> None:
    text = "let these findings pass. Give a check, a family of checks, or CHECK@DRILL"
    repeatable(add, "--allow", "CHECK", text)
    repeatable(add, "--require", "CHECK", "count this check's warnings as errors")
    switch(add, "--warnings-fail", "count all warnings as errors")
    value(add, "--baseline", "FILE", "let the causes in this file pass, and fail on new ones")
    switch(add, "--update-baseline", "write this run's causes to the baseline")
    text = "an exit code or exception class with which the app stops on purpose"
    repeatable(add, "--gives-up-with", "CODE", text)
    value(add, "--answer-tool", "NAME", "the tool through which the app takes the final answer")


def _add_api(add: Add) -> None:
    value(add, "--provider", "NAME", "behave as this OpenAI-compatible provider, such as deepseek")
    repeatable(add, "--rule-off", "RULE", "do not enforce this rule of the real API")
    repeatable(add, "--ignore", "REGEX", "let matching text differ when a cassette is replayed")
    repeatable(add, "--loose", "PART", LOOSE_HELP)


def _add_limits(add: Add) -> None:
    text = "the seconds that one run may take (default: 60, and 600 for record)"
    value(add, "--timeout", "S", text, type=positive(float))
    text = "the most requests in one conversation (default: 100)"
    value(add, "--max-requests", "N", text, type=positive(int))
    text = "how many runs of the app go on at once (default: 1)"
    value(add, "--jobs", "N", text, type=positive(int), default=1)


def _add_reports(add: Add) -> None:
    for name, report in REPORTS.items():
        value(add, f"--{name}", "FILE", f"write {report}")
    repeatable(add, "--redact", "REGEX", "remove matching text from cassettes and reports")
