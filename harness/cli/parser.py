"""The commands and their options. Each command's own code is imported only when it runs."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tooldrill.harness.report_options import reports_named_in

from . import options as shared
from .options import positive, repeatable, switch, value

_NewCommand = Callable[..., argparse.ArgumentParser]
_FILES_HELP = "a file, or a folder of them"
_JUDGING_COMMANDS = ("audit", "run", "fuzz", "record", "serve", "lint")


def _build() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="tooldrill",
        description="Find the bugs in an app's function-calling loop. tooldrill plays the model, "
        "as a strict mock of the OpenAI, Anthropic and Gemini APIs, and then judges the app.",
        epilog='To begin: tooldrill audit --stub-tools -- python app.py "{prompt}"',
    )
    top.set_defaults(
        service=None, own_port=None, intercept=[], base_url_variable=[], leave_provider=[]
    )
    switch(top.add_argument, "--version", "print the version")
    commands = top.add_subparsers(dest="name", metavar="COMMAND")
    for add_command in (_audit, _run, _fuzz, _record, _serve, _lint, _convert, _diff, _others):
        add_command(partial(_command, commands.add_parser))
    return top


def _command(
    add_parser: _NewCommand, name: str, handler: str, text: str, usage: str = ""
) -> argparse.ArgumentParser:
    """Add a command. Its `handler` is a function in this package, written as `module:function`."""
    parser = add_parser(
        name,
        help=text,
        description=f"{text[0].upper()}{text[1:]}.",
        usage=f"tooldrill {name} [options] {usage}".strip(),
        allow_abbrev=False,
    )
    parser.set_defaults(handler=handler, runs_app="-- CMD" in usage, parser=parser)
    return parser


def _audit(command: _NewCommand) -> None:
    text = "find an app's bugs with ready-made drills, and no script"
    parser = command("audit", "audit:audit", text, "-- CMD...")
    add = parser.add_argument
    repeatable(add, "--drill", "NAME", "run only this drill or family; see `tooldrill drills`")
    switch(add, "--all-drills", "also inject the faults that are rare, or only other providers'")
    value(add, "--save", "PATH", "write each drill as a scenario, into this folder or file")
    shared.add_prompt(add)
    shared.add_tools(parser, replays=False)
    shared.add_app(parser, can_spy=True)
    shared.add_judging(parser)


def _run(command: _NewCommand) -> None:
    text = "play scenarios or cassettes to an app, and judge it"
    parser = command("run", "run:run", text, "FILE... -- CMD...")
    value(parser.add_argument, "files", "FILE", _FILES_HELP, nargs="+")
    shared.add_tools(parser, replays=True)
    shared.add_app(parser, can_spy=True)
    shared.add_judging(parser)


def _fuzz(command: _NewCommand) -> None:
    text = "play random conversations, and shrink the first that fails"
    parser = command("fuzz", "fuzz:fuzz", text, "-- CMD...")
    add = parser.add_argument
    value(add, "--seed", "N", "repeat the conversations of an earlier run", type=int)
    text = "how many conversations to try (default: 25)"
    value(add, "--examples", "N", text, type=positive(int), default=25)
    value(add, "--save", "FILE", "write the shortest failing scenario to this file")
    shared.add_prompt(add)
    shared.add_tools(parser, replays=False)
    shared.add_app(parser, can_spy=True)
    shared.add_judging(parser)


def _record(command: _NewCommand) -> None:
    text = "record an app's traffic with a real model, as a cassette"
    parser = command("record", "cassettes:record", text, "CASSETTE -- CMD...")
    add = parser.add_argument
    value(add, "cassette", "CASSETTE", "the YAML file to write, or with --changed also a folder")
    text = "where to send the requests, as URL or PROVIDER=URL (default: each provider's own API)"
    repeatable(add, "--upstream", "URL", text)
    switch(add, "--changed", "replay what still matches, and ask the model only for the rest")
    text = "the user's message. The app gets it as {prompt} and in TOOLDRILL_PROMPT"
    value(add, "--prompt", "TEXT", text)
    shared.add_app(parser, can_spy=False)
    shared.add_judging(parser)


def _serve(command: _NewCommand) -> None:
    text = "serve scenarios or cassettes to an app that you start yourself"
    parser = command("serve", "serve:serve", text, "[FILE...]")
    add = parser.add_argument
    value(add, "files", "FILE", _FILES_HELP, nargs="*")
    text = "the port to listen on; 0 takes a free one (default: 8787)"
    value(add, "--port", "N", text, type=int, default=8787)
    text = "the address to listen on (default: 127.0.0.1)"
    value(add, "--host", "HOST", text, default="127.0.0.1")
    text = "accept requests to this host name, and from web pages that it serves"
    repeatable(add, "--allow-host", "NAME", text)
    shared.add_judging(parser)


def _lint(command: _NewCommand) -> None:
    text = "validate scenarios, and judge cassettes, logs and traces"
    parser = command("lint", "run:lint", text, "FILE...")
    value(parser.add_argument, "files", "FILE", _FILES_HELP, nargs="+")
    shared.add_judging(parser)


def _convert(command: _NewCommand) -> None:
    text = "print a cassette, a log or a trace as a scenario"
    add = command("convert", "show:convert", text, "FILE").add_argument
    text = "a cassette, a list of messages, a request body, or an OpenTelemetry or Langfuse trace"
    value(add, "cassette", "FILE", text)
    text = "which conversation to convert, if there are several (default: 1)"
    value(add, "--conversation", "N", text, type=positive(int))


def _diff(command: _NewCommand) -> None:
    text = "show what changed between two cassettes, or two folders"
    add = command("diff", "cassettes:diff", text, "OLD NEW").add_argument
    value(add, "old", "OLD", "the earlier cassette or folder")
    value(add, "new", "NEW", "the later one")
    repeatable(add, "--redact", "REGEX", "remove matching text from what is shown")
    repeatable(add, "--ignore", "REGEX", "let matching text differ")
    repeatable(add, "--loose", "PART", shared.LOOSE_HELP)


def _others(command: _NewCommand) -> None:
    listings = {
        "checks": "list the checks that the app is judged by",
        "faults": "list the faults that a scenario can inject",
        "drills": "list the drills that an audit runs",
    }
    for name, text in listings.items():
        add = command(name, "show:catalogue", text).add_argument
        text = "write the list as JSON, to this file or else to standard output"
        value(add, "--json", "FILE", text, nargs="?", const="-")
    text = "wrap an app's MCP server, or with no SERVER serve harmless tools"
    command("mcp", "mcp:mcp", text, "[-- SERVER...]")
    command("schema", "show:schema", "print the JSON Schema of scenario files")


def reports_asked_for(argv: list[str]) -> dict[str, Path]:
    """Give the path of each report, by its format, from a command line that `parse` has refused."""
    return reports_named_in(argv) if argv and argv[0] in _JUDGING_COMMANDS else {}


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
    elif unknown or (options.command and not options.runs_app and options.name != "mcp"):
        options.parser.error(f"unrecognized arguments: {' '.join(unknown or options.command)}")
    return options
