"""Audit published agent libraries and programs, and print the tables for the manual.

python dev.py field [NAME]... [--envs FOLDER] [-- AUDIT OPTION...]
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
APPS = HERE / "apps"
sys.path[:0] = [str(ROOT), str(HERE.parent)]

from scorecard import row  # noqa: E402

import dev  # noqa: E402

STATUSES = ("passed", "warned", "failed", "skipped")


@dataclass(frozen=True)
class Subject:
    """A library or a program. Its key in `SUBJECTS` names its lock and its environment."""

    title: str
    package: str  # whose version is given
    command: str  # its words; a Python environment's programs come first on the path
    option: str = ""  # what the command or the app has beyond the quick start
    variables: dict[str, str] = field(default_factory=dict)  # mostly to switch telemetry off


SUBJECTS = {
    "agent_framework": Subject(
        "Microsoft Agent Framework",
        "agent-framework-core",
        "python {apps}/with_agent_framework.py {prompt}",
        variables={"AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true"},
    ),
    "agents_js": Subject(
        "OpenAI Agents SDK for Node.js",
        "@openai/agents",
        "node {environment}/with_agents_js.mjs {prompt}",
        variables={"OPENAI_AGENTS_DISABLE_TRACING": "1"},
    ),
    "agno": Subject(
        "Agno", "agno", "python {apps}/with_agno.py {prompt}", variables={"AGNO_TELEMETRY": "false"}
    ),
    "autogen": Subject(
        "AutoGen",
        "autogen-agentchat",
        "python {apps}/with_autogen.py {prompt}",
        option="max_tool_iterations=20",
    ),
    "chatlas": Subject(
        "chatlas", "chatlas", "python {apps}/with_chatlas.py {prompt}", option="base_url"
    ),
    "crewai": Subject(
        "CrewAI",
        "crewai",
        "python {apps}/with_crewai.py {prompt}",
        variables={
            "CREWAI_DISABLE_TELEMETRY": "true",
            "CREWAI_DISABLE_VERSION_CHECK": "true",
            "CREWAI_TRACING_ENABLED": "false",
            "OTEL_SDK_DISABLED": "true",
        },
    ),
    "dspy": Subject("DSPy", "dspy", "python {apps}/with_dspy.py {prompt}"),
    "llm": Subject("LLM", "llm", "llm --functions {apps}/weather.py {prompt}"),
    "semantic_kernel": Subject(
        "Semantic Kernel",
        "semantic-kernel",
        "python {apps}/with_semantic_kernel.py {prompt}",
        variables={"AZURE_TELEMETRY_DISABLED": "true"},
    ),
    "shell_gpt": Subject(
        "ShellGPT",
        "shell-gpt",
        "sgpt {prompt}",
        variables={"OPENAI_FUNCTIONS_PATH": str(APPS / "sgpt_functions")},
    ),
    "strands": Subject(
        "Strands Agents", "strands-agents", "python {apps}/with_strands.py {prompt}"
    ),
}


def is_node(name):
    return (HERE / "envs" / name).is_dir()


def lock_of(name):
    return HERE / "envs" / (f"{name}/package-lock.json" if is_node(name) else f"{name}.txt")


def version(name):
    package, pins = SUBJECTS[name].package, lock_of(name).read_text()
    if is_node(name):
        return json.loads(pins)["packages"][f"node_modules/{package}"]["version"]
    return re.search(rf"^{package}==(\S+)", pins, re.MULTILINE)[1]


def installed(name, folder):
    """The subject's environment. It is installed again only when its lock has changed."""
    environment, lock = folder / f"field-{name}", lock_of(name)
    stamp = environment / "installed"
    if not stamp.exists() or stamp.read_bytes() != lock.read_bytes():
        print(f"Installing into {environment}", file=sys.stderr)
        if is_node(name):
            shutil.copytree(lock.parent, environment, dirs_exist_ok=True)
            dev.npm("ci", "--ignore-scripts", cwd=environment)
        else:
            venv.create(environment, clear=True, with_pip=True)
            dev.run(dev.python_of(environment), *dev.PIP, f"--requirement={lock}")
        shutil.copyfile(lock, stamp)
    if is_node(name):  # a module finds its packages from its own folder
        shutil.copy(APPS / f"with_{name}.mjs", environment)
    return environment


def audit(name, folder, options):
    subject, environment = SUBJECTS[name], installed(name, folder)
    report = folder / "field-reports" / f"{name}.json"
    report.parent.mkdir(exist_ok=True)
    report.unlink(missing_ok=True)
    places = {"apps": APPS, "environment": environment, "prompt": "{prompt}"}
    app = [word.format_map(places) for word in subject.command.split()]
    command = [sys.executable, "-m", "tooldrill", "audit", "--all-tools", f"--json={report}"]
    path = os.pathsep.join([str(dev.python_of(environment).parent), os.environ["PATH"]])
    # An empty home: the user's own settings, keys, plug-ins and tools must stay out of the audit.
    with tempfile.TemporaryDirectory() as home:
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "LLM_"))}
        variables.update(subject.variables, PATH=path, HOME=home, TMPDIR=home)
        done = subprocess.run(
            [*command, *options, "--", *app], cwd=home, env=variables, stdout=subprocess.PIPE
        )
    report.with_suffix(".txt").write_bytes(done.stdout)
    if not report.exists():
        print(f"The audit of {name} exited {done.returncode}, with no report.", file=sys.stderr)
        return None
    return json.loads(report.read_bytes())


def errors_of(report):
    """By check, the drills that have it as an error."""
    errors = {}
    for run in report["runs"]:
        for finding in run["findings"]:
            if finding["severity"] == "error":
                errors.setdefault(finding["check"], {})[run["name"]] = None
    return errors


def print_tables(reports):
    row("library or program", "version", "option", *STATUSES)
    print("|---|---|---|--:|--:|--:|--:|")
    for name, report in reports.items():
        subject = SUBJECTS[name]
        counts = (report["counts"][status] for status in STATUSES)
        row(subject.title, version(name), subject.option and f"`{subject.option}`", *counts)
    print("\n| library or program | error | drills |\n|---|---|---|")
    for name, report in reports.items():
        for check, drills in errors_of(report).items():
            row(SUBJECTS[name].title, f"`{check}`", ", ".join(drills))


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], epilog="Options after -- go to `tooldrill audit`."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SUBJECTS)}")
    parser.add_argument(
        "--envs",
        type=Path,
        default=os.environ.get("FIELD_ENVS") or ROOT / ".envs",
        metavar="FOLDER",
        help="for the environments and the reports ($FIELD_ENVS, or .envs)",
    )
    arguments = parser.parse_args(words[:split])
    if unknown := [name for name in arguments.names if name not in SUBJECTS]:
        parser.error(f"unknown: {', '.join(unknown)}. Choose from {', '.join(SUBJECTS)}")
    folder, options = arguments.envs.resolve(), words[split + 1 :]
    reports = {name: audit(name, folder, options) for name in arguments.names or SUBJECTS}
    print_tables({name: report for name, report in reports.items() if report})
    sys.exit(0 if all(reports.values()) else 1)


if __name__ == "__main__":
    main()
