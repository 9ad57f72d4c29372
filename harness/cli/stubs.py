"""The options `--stub-tools`, `--stub` and `--replay-tools`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tooldrill.harness.files import tool_results
from tooldrill.harness.reports import tool_use
from tooldrill.harness.spy.stubbing import MADE_UP, Stubbing
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.support.errors import UsageError


def for_audit(options: Namespace) -> Stubbing:
    """Read the options for an audit, and arrange that it ends by saying which tools really ran."""
    if options.stub_tools and options.all_tools:
        raise UsageError(
            "--stub-tools runs no tool, and --all-tools runs every one. Give one of them. To "
            "stub all tools but one, give --stub-tools with --tool NAME."
        )
    stubbing = _stubbing(options)
    # A tool that is never called gets a stub too, since a bug in the app's dispatch may reach it.
    stubbing.everything |= bool(stubbing) and not options.all_tools

    options.cleanup.callback(_say_what_ran, [stubbing], lists_unable=options.stub_tools)
    return stubbing


def for_files(options: Namespace, files: Sequence[Scenario | Cassette]) -> dict[int, Stubbing]:
    """Read the options for `run`. Each file gets a `Stubbing` of its own, under its `id`."""
    given = _stubbing(options)
    if options.tool and not (options.stub_tools or options.replay_tools):
        raise UsageError("with `run`, --tool makes an exception to --stub-tools or --replay-tools")
    found = {}
    for file in files:
        if isinstance(file, Cassette):
            recorded = tool_results.recorded(file) if options.replay_tools else {}
            stubbing = replace(given, recorded=recorded)
        elif options.replay_tools:
            raise UsageError(
                f"{file.name} is a scenario, and has no recorded results for --replay-tools. "
                "Give --stub-tools instead."
            )
        else:
            real = [*given.real, *filter(None, [file.answer_tool])]
            stubbing = replace(given, real=real, recorded=tool_results.scripted(file))
        stubbing.everything |= options.replay_tools
        found[id(file)] = stubbing
    # A name that one file calls is no typing error in the runs of the others.
    called = {name for file in files if given.named for name in tool_results.called(file)}
    for stubbing in found.values():
        stubbing.offer(called)
    if any(found.values()):
        options.cleanup.callback(_say_what_ran, found.values(), lists_unable=False)
    return found


def _say_what_ran(stubbings: Iterable[Stubbing], *, lists_unable: bool) -> None:
    if text := tool_use.text(each.use(lists_unable=lists_unable) for each in stubbings):
        print(text, flush=True)


def flags(options: Namespace) -> list[str]:
    """Return the flags that a repeat command needs, so that it runs no more tools than this one."""
    found = ["--stub-tools"] * options.stub_tools
    found += ["--replay-tools"] * getattr(options, "replay_tools", False)
    return found + [part for given in options.stub for part in ("--stub", given)]


def run_flags(options: Namespace) -> list[str]:
    """Return the same flags for `run`, which takes `--tool` only as an exception to a stub."""
    stubs_all = options.stub_tools or getattr(options, "replay_tools", False)
    real = [part for name in options.tool if stubs_all for part in ("--tool", name)]
    return [*flags(options), *real]


def _stubbing(options: Namespace) -> Stubbing:
    named = dict(map(_name_and_value, options.stub))
    if both := [name for name in options.tool if name in named]:
        raise UsageError(f"--tool lets {both[0]} run, and --stub does not. Give one of them.")
    real = [*options.tool, *filter(None, [options.answer_tool])]
    return Stubbing(options.stub_tools, named, real)


def _name_and_value(given: str) -> tuple[str, Any]:
    name, has_value, text = given.partition("=")
    if not name.strip():
        raise UsageError("--stub takes a tool's name, or NAME=JSON")
    try:
        return name.strip(), json.loads(text) if has_value else MADE_UP
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"the value in --stub {name}=… is not JSON: {error}. Put it in single quotes for the "
            f"""shell, as in --stub '{name}={{"ok": true}}' or --stub '{name}="some text"'."""
        ) from None
