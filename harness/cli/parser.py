"""The commands and their options. Each command's own code is imported only when it runs."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

_LOOSE = "let system, descriptions or extra_tools differ from the cassette"


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if 0 < (number := kind(text)) < 1e7:
                return number
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected a number above 0, got {text!r}")

    return convert


def _many(parser: argparse.ArgumentParser, flag: str, metavar: str, text: str, **more: Any) -> None:
    parser.add_argument(flag, metavar=metavar, help=text, action="append", default=[], **more)


def _judging(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", metavar="FILE", help="write the JSON report")
    add("--junit", metavar="FILE", help="write JUnit XML")
    add("--html", metavar="FILE", help="write the HTML report")
    _many(parser, "--allow", "CHECK", "let a check, a family or CHECK@DRILL pass")
    add("--answer-tool", metavar="NAME", help="the tool that carries the final answer")
    add("--warnings-fail", action="store_true", help="count warnings as errors")
    add("--provider", metavar="NAME", help="be this OpenAI-compatible server, such as deepseek")
    _many(parser, "--rule-off", "RULE", "do not enforce this rule of the real API")
    _many(parser, "--redact", "REGEX", "remove this from cassettes and reports")
    _many(parser, "--ignore", "REGEX", "let this differ when a cassette is replayed")
    _many(parser, "--loose", "PART", _LOOSE)
    add("--timeout", metavar="S", type=_positive(float), help="for one run (60; record: 600)")
    add("--jobs", metavar="N", type=_positive(int), default=1, help="runs of the app at once (1)")
    add("--max-requests", metavar="N", type=_positive(int), help="in one conversation (100)")
    _many(parser, "--gives-up-with", "CODE", "an exit code or exception class that is on purpose")


def _pointing(parser: argparse.ArgumentParser) -> None:
    _many(parser, "--intercept", "HOST", "answer for a fixed https://HOST, as the app's proxy")
    _many(parser, "--base-url-variable", "NAME", "a further variable that gets our URL")
    _many(parser, "--leave-provider", "NAME", "keep this provider's real key and URL")


def _serving(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--service", metavar="CMD", help="start this on {port}; the command after -- is its user")
    add(
        "--port",
        metavar="N",
        dest="own_port",
        type=_positive(int),
        help="the same for a service that is up, and points at this port of ours",
    )


def _starting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cold", action="store_true", help="start a Python app from nothing for each run")
    add("--no-spy", action="store_true", help="watch no tool inside a Python app")


def _auditing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _many(parser, "--tool", "NAME", "a tool that may really be called")
    add("--all-tools", action="store_true", help="every tool may really be called")
    add("--prompt", metavar="TEXT", help="for {prompt}, TOOLDRILL_PROMPT and standard input")
    add("--from", metavar="FILE", dest="source", help="take calls from a scenario or a cassette")


def _build() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="tooldrill",
        description="A strict mock OpenAI server that finds the bugs in function-calling loops.",
        epilog='To begin: tooldrill audit -- python app.py "{prompt}"',
    )
    top.set_defaults(
        service=None, own_port=None, intercept=[], base_url_variable=[], leave_provider=[]
    )
    top.add_argument("--version", action="store_true", help="print the version")
    commands = top.add_subparsers(dest="name", metavar="COMMAND")

    def command(name: str, handler: str, text: str, usage: str = "") -> argparse.ArgumentParser:
        line = f"tooldrill {name} [options] {usage}".strip()
        parser = commands.add_parser(
            name, help=text, description=text, usage=line, allow_abbrev=False
        )
        parser.set_defaults(handler=handler, runs_app="--" in usage, parser=parser)
        return parser

    audit = command("audit", "audit:audit", "find a loop's bugs, with no script", "-- CMD...")
    _auditing(audit)
    _many(audit, "--drill", "NAME", "run only this drill or family")
    audit.add_argument("--all-drills", action="store_true", help="add other providers' faults")
    audit.add_argument("--save", metavar="PATH", help="write the drills there, as scenarios")
    run = command("run", "run:run", "play scenarios or cassettes to an app", "FILE... -- CMD...")
    fuzz = command("fuzz", "fuzz:fuzz", "try random conversations", "-- CMD...")
    _auditing(fuzz)
    fuzz.add_argument("--seed", type=int, help="the same seed gives the same run")
    fuzz.add_argument(
        "--examples", metavar="N", type=_positive(int), default=25, help="how many (25)"
    )
    fuzz.add_argument("--save", metavar="FILE", help="write the shrunk failure there")
    record = command("record", "cassettes:record", "record a real session", "CASSETTE -- CMD...")
    record.add_argument("cassette", metavar="CASSETTE")
    _many(record, "--upstream", "URL", "or PROVIDER=URL; by default each provider's own")
    record.add_argument("--changed", action="store_true", help="ask only for what does not replay")
    record.add_argument("--prompt", metavar="TEXT", help="for {prompt} and TOOLDRILL_PROMPT")
    serve = command("serve", "serve:serve", "serve scenarios or cassettes", "[FILE...]")
    serve.add_argument("--port", type=int, default=8787, help="0 takes a free one (8787)")
    serve.add_argument("--host", default="127.0.0.1", help="(127.0.0.1)")
    _many(serve, "--allow-host", "NAME", "a further name by which tests reach the control API")
    lint = command("lint", "run:lint", "validate scenarios, and judge cassettes", "FILE...")
    for parser, many in ((run, "+"), (serve, "*"), (lint, "+")):
        parser.add_argument("files", metavar="FILE", nargs=many, help="a file, or a folder of them")
    for parser in (audit, run, fuzz, record, serve, lint):
        _judging(parser)
    for parser in (audit, run, fuzz, record):
        _pointing(parser)
        _serving(parser)
    for parser in (audit, run, fuzz):
        _starting(parser)
    convert = command("convert", "show:convert", "print a cassette as a scenario", "CASSETTE")
    convert.add_argument("cassette", metavar="CASSETTE")
    convert.add_argument("--conversation", metavar="N", type=_positive(int), help="which (1)")
    diff = command("diff", "cassettes:diff", "show what changed between two cassettes", "OLD NEW")
    diff.add_argument("old", metavar="OLD")
    diff.add_argument("new", metavar="NEW")
    _many(diff, "--redact", "REGEX", "remove this from what is shown")
    _many(diff, "--ignore", "REGEX", "let this differ")
    _many(diff, "--loose", "PART", _LOOSE)
    for name in ("checks", "faults", "drills"):
        listing = command(name, "show:catalogue", f"list the {name}")
        listing.add_argument("--json", metavar="FILE", nargs="?", const="-", help="as JSON")
    command("schema", "show:schema", "print the JSON Schema of scenario files")
    return top


def parse(argv: list[str]) -> argparse.Namespace:
    top, cut = _build(), argv.index("--") if "--" in argv else len(argv)
    options, unknown = top.parse_known_args(argv[:cut])
    options.command = argv[cut + 1 :]
    if options.version:
        options.handler = "show:version"
    elif options.name is None:
        top.print_help()
        top.exit(2)
    elif options.runs_app and not options.command:
        options.parser.error("give the app's command after --, as in: -- python app.py")
    elif unknown or (options.command and not options.runs_app):
        options.parser.error(f"unrecognized arguments: {' '.join(unknown or options.command)}")
    return options
