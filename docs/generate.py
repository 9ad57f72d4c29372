"""Write the parts of the manual that come from the code: python dev.py docs."""

import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import tooldrill
from tooldrill import strategies
from tooldrill.harness.cli import catalogues
from tooldrill.harness.judge.findings import FAMILIES
from tooldrill.mockserver.dialects import COMPATIBLE, DIALECTS, FAULTS, PROVIDERS, RULES
from tooldrill.mockserver.scenario import json_schema, keys
from tooldrill.mockserver.support.heuristics import HEURISTICS

ROOT = Path(__file__).resolve().parents[1]


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |\n" for row in lines)


def checks():
    text = (
        "# Checks\n\nEach finding comes from a check, whose id you can give to `--allow` or "
        "`--require`. The severity here is the worst that it gives: a finding with no "
        "[proof](../verdicts.md) is a warning. Each [rule](rules.md) is also a check, "
        "`protocol.NAME`. `tooldrill checks` prints this list.\n"
    )
    rows = [r for r in catalogues.rows("checks") if r["id"].removeprefix("protocol.") not in RULES]
    for family, question in FAMILIES.items():
        own = [
            [f"`{r['id']}`", r["severity"], r["summary"], r["hint"]]
            for r in rows
            if r["id"].startswith(family)
        ]
        text += f"\n## {family}\n\n{question}\n\n{table(['check', 'severity', 'when', 'fix'], own)}"
    guesses = [[f"`{name}`", assumes] for name, assumes in sorted(HEURISTICS.items())]
    text += "\n## Heuristics\n\nWhere nothing proves a thing, tooldrill goes by these guesses.\n\n"
    return text + table(["heuristic", "assumes"], guesses)


def apis_with(rule):
    return ", ".join(name for name, dialect in DIALECTS.items() if rule in dialect.rules)


def rules():
    text = (
        "# Rules\n\nIf the real API is known to refuse a request, tooldrill refuses it in the same "
        "words. Where that is not certain, it only warns. `--rule-off` switches a rule off.\n"
    )
    for provider in PROVIDERS:
        own = (r for d in DIALECTS.values() if d.provider is provider for r in d.rules)
        rows = [
            [f"`{r.name}`", apis_with(r), "refuses" if r.refuses else "warns", r.summary, r.hint]
            for r in dict.fromkeys(own)
        ]
        text += f"\n## {provider.name}\n\n{table(['rule', 'API', 'it', 'when', 'fix'], rows)}"
    return text


def faults():
    rows = [
        [f"`{r['name']}`", r["summary"], ", ".join(r["dialects"]), "yes" * r["default"]]
        for r in catalogues.rows("faults")
    ]
    drills = [
        [f"`{r['name']}`", r["family"], r["summary"], "yes" * r["needs_spy"]]
        for r in catalogues.rows("drills")
        if r["name"] not in FAULTS
    ]
    return (
        "# Faults and drills\n\nA fault is a way in which a model or its server misbehaves. You "
        "can name one in a scenario's step, and each is a drill of "
        "[the audit](../guides/audit.md). Some run only with `--all-drills`, since they are "
        "rare, much like another, or particular to other providers. "
        "`tooldrill faults` and `tooldrill drills` print these lists.\n\n"
        f"{table(['fault', 'what happens', 'dialects', 'default'], rows)}\n"
        "## Drills\n\nBeside one for each fault, the audit has these.\n\n"
        f"{table(['drill', 'family', 'what happens', 'needs a watched tool'], drills)}"
    )


def server(row):
    notes = []
    if row.thinking:
        off = " or ".join(f"`{k}: {json.dumps(v)}`" for k, v in row.thinking.switches.items())
        notes.append(f"Replies carry `{row.thinking.key}`, unless the request has {off}.")
        if quiet := row.thinking.off_by_default:
            notes.append(f"Models that match `{quiet}` think only if the request asks them to.")
    if row.lacks:
        notes.append(f"Of OpenAI's rules it lacks {', '.join(f'`{r}`' for r in row.lacks)}.")
    if reworded := dict.fromkeys(f"`{rule}`" for each in row.rewords for rule in each.rules):
        notes.append(f"It has words of its own for {', '.join(reworded)}.")
    rows = []
    for added in row.adds:
        only = f" Only for models that match `{added.models}`." if added.models else ""
        rows.append([f"rule `{added.rule}`", added.evidence, RULES[added.rule].summary + only])
    rows += [[f"fault `{name}`", sure, FAULTS[name].summary] for name, sure in row.faults.items()]
    parts = f"### {row.title}", textwrap.fill(" ".join(notes), 100, break_on_hyphens=False)
    return "\n\n".join(filter(None, [*parts, table(["its own", "evidence", "what"], rows)]))


def scenario_keys():
    levels = {
        "the scenario": keys.TOP,
        "a step": keys.STEP,
        "a fault": keys.FAULT,
        "a matcher": keys.MATCHER,
        "`usage`": keys.USAGE,
    }
    tables = [
        table(
            [f"key of {level}", "meaning"],
            [[f"`{key}`", text] for key, (_, text) in own.items() if key != "$schema"],
        )
        for level, own in levels.items()
    ]
    answers = [[f"`{name}`", text] for name, text in keys.MCP_FAULTS.items()]
    return "\n".join([*tables, table(["value of `mcp`", "meaning"], answers)])


def python_entry(name, member):
    """Give a function's signature without its types, or a property's name, and its docstring."""
    if not isinstance(member, property):
        signature = inspect.signature(member)
        parameters = [
            each.replace(annotation=each.empty, default=shown_default(each))
            for each in signature.parameters.values()
            if each.name not in ("self", "test")
        ]
        name += str(inspect.Signature(parameters))
    return f"### `{name}`\n\n{inspect.getdoc(member)}\n"


def shown_default(parameter):
    is_plain = parameter.default is None or isinstance(parameter.default, str | int | tuple)
    return parameter.default if is_plain or parameter.default is parameter.empty else Unset()


class Unset:
    def __repr__(self):
        return "…"


def python_api():
    members = {f"drill.{k}": v for k, v in vars(tooldrill.Drill).items() if not k.startswith("_")}
    members["@tooldrill.audit"] = tooldrill.audit
    members |= {f"strategies.{name}": getattr(strategies, name) for name in strategies.__all__}
    return "\n".join(python_entry(name, member) for name, member in members.items())


def failure():
    """What the audit really prints for the weather example, with a flaw put in."""
    source = (ROOT / "examples/weather_app.py").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        flawed = source.replace("zip(calls, results, strict=True)", "zip(calls[:1], results)")
        Path(folder, "app.py").write_text(flawed, encoding="utf-8")
        command = [
            "tooldrill",
            "audit",
            "--stub-tools",
            "--drill=same_tool_twice",
            "--",
            "python",
            "app.py",
            "Hi",
        ]
        env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        output = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, encoding="utf-8"
        ).stdout
    finding = re.sub(r"call_[A-Za-z0-9]{24}", "call_…", output).partition("1. ")[2]
    lines = re.split(r"(?<=app\.py Hi)\n", finding)[0].splitlines()
    # The times differ from run to run, and would make the page stale.
    lines = [re.sub(r"^ *\d+\.\ds ", "     ", line.removeprefix("   ")) for line in lines]
    wrapped = (
        textwrap.fill(line, 96)
        if line[:1].isalpha()
        else line
        if len(line) <= 96
        else f"{line[:93]}..."
        for line in lines
    )
    return "```text\n" + "\n".join(wrapped) + "\n```\n"


def pages():
    """By path: the text that each file should have."""
    found = {
        "docs/reference/checks.md": checks(),
        "docs/reference/rules.md": rules(),
        "docs/reference/faults.md": faults(),
    }
    found["docs/scenario.schema.json"] = (
        json.dumps(json_schema(), ensure_ascii=False, indent=2) + "\n"
    )
    for path, name, text in [
        ("README.md", "failure", failure()),
        ("docs/reference/scenario.md", "keys", scenario_keys()),
        ("docs/reference/python.md", "api", python_api()),
        (
            "docs/providers/compatible.md",
            "servers",
            "\n".join(server(row) for row in COMPATIBLE.values() if row.adds or row.faults),
        ),
    ]:
        before, start, rest = (
            (ROOT / path).read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        )
        found[path] = before + start + text + rest[rest.index(f"<!-- /{name} -->") :]
    return found


if __name__ == "__main__":
    for path, text in pages().items():
        (ROOT / path).write_text(text, encoding="utf-8", newline="\n")
