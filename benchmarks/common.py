"""What the benchmarks share: the workload, and taking turns."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

AIMOCK = Path(sys.prefix, "node_modules", "@copilotkit", "aimock", "dist", "cli.js")
ENV = {
    **{k: v for k, v in os.environ.items() if not k.startswith(("SSL_CERT_", "OPENAI_", "PYTHON"))},
    "AIMOCK_CLI_PATH": str(AIMOCK),
}
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": "Look it up.", "parameters": _CITY},
    }
    for name in ("weather", "time", "news")
]


def medians(rounds, **contestants):
    """Run each contestant once a round, so that a change in the machine's load hits all alike."""
    results = [{name: run() for name, run in contestants.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in contestants}


def seconds(function, *arguments, **keywords):
    began = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - began


def row(measure, ours, theirs, ratio, target=None):
    verdict = f"{target:g}, {'met' if ratio <= target else '**missed**'}" if target else ""
    print(f"| {measure} | {ours} | {theirs} | {ratio:.3g} | {verdict} |", flush=True)


def history(length, tag):
    """Make a chat of this many messages, with tool rounds, that ends on a user's turn."""
    messages = [{"role": "system", "content": "You are a helpful assistant."}]
    for n in range(length):
        function = {"name": "weather", "arguments": f'{{"city": "City {n}"}}'}
        call = {"id": f"call_{n:024}", "type": "function", "function": function}
        round_ = [
            {"role": "user", "content": f"What is the weather in city {n}, asks {tag}?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": '{"sky": "sunny", "c": 18}'},
        ]
        if len(messages) + len(round_) >= length:
            break
        messages += round_
    question = {"role": "user", "content": f"And tomorrow, asks {tag}?"}
    return messages + [question] * (length - len(messages))


@contextlib.contextmanager
def running(*command, cwd=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), cwd=cwd, env=ENV, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()
