"""A command's settings, from pyproject.toml and from its flags."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from tooldrill.harness import settings
from tooldrill.harness.files import loading
from tooldrill.harness.files.incidents import Incident
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.support import redact
from tooldrill.mockserver.support.errors import FileError

_FLAGS_WITH_VALUES = (
    "allow require rule_off ignore loose gives_up_with timeout max_requests "
    "intercept base_url_variable leave_provider baseline"
).split()


def settings_of(options: Namespace) -> settings.Settings:
    found = settings.load(Path.cwd()).adding(
        allow=options.allow,
        require=options.require,
        rules_off=options.rule_off,
        redact=options.redact,
        ignore=options.ignore,
        loose=options.loose,
        gives_up_with=options.gives_up_with,
        intercept=options.intercept,
        base_url_variables=options.base_url_variable,
        leave_providers=options.leave_provider,
    )
    return replace(
        found.with_provider(options.provider),
        timeout=options.timeout or found.timeout,
        max_requests=options.max_requests or found.max_requests,
        warnings_fail=options.warnings_fail or found.warnings_fail,
    )


def judging_flags(options: Namespace) -> list[str]:
    """Return the flags that a command must keep in order to repeat a run."""
    switches = ("warnings_fail", "cold", "no_spy")
    flags = [f"--{name.replace('_', '-')}" for name in switches if getattr(options, name, False)]
    flags += [f"--provider={options.provider}"] if options.provider else []
    flags += [f"--service={options.service}"] if options.service else []
    flags += [f"--port={options.own_port}"] if options.own_port else []
    for name in _FLAGS_WITH_VALUES:
        value = getattr(options, name)
        for each in value if isinstance(value, list) else filter(None, [value]):
            flags.append(f"--{name.replace('_', '-')}={each}")
    return flags + redact.flags(options.redact)


def is_service(options: Namespace) -> bool:
    return options.service is not None or options.own_port is not None


def files_of(options: Namespace) -> list[Scenario | Cassette]:
    files = [loading.load(path) for path in loading.paths(options.files)]
    for file in files:
        if isinstance(file, Incident):
            advice = "Make a scenario of it with `tooldrill convert`, and read that first"
            raise FileError(file.name, f"is {file.kind}, which cannot be played. {advice}")
    return [
        replace(file, answer_tool=options.answer_tool)
        if options.answer_tool and isinstance(file, Scenario)
        else file
        for file in files
    ]
