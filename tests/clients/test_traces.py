"""What the real instrumentations write for the map app converts to the scenario that it played."""

import pytest
import yaml

from support import cli_process, clients
from support.inprocess import cli

pytestmark = pytest.mark.clients
CONTENTS = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
}
URL = "https://maps.example/?q=35.681236,139.767125"
PLACE = {"lat": 35.681236, "lng": 139.767125, "address": "東京駅"}
STEPS = [
    {"call": "geocoding", "args": {"address": "東京駅"}, "returns": PLACE},
    {
        "call": "get_map",
        "args": {"lat": "${geocoding.lat}", "lng": "${geocoding.lng}"},
        "returns": URL,
    },
    {"say": f"地図はこちら: {URL}"},
]


def traces(folder, instrumentation, app):
    command = [clients.python_of("tracing"), clients.APPS / "traced.py", instrumentation, folder]
    command += [clients.APPS / f"with_{app}.py", "{prompt}"]
    done = cli_process("run", "scenarios/tokyo-map.yaml", "--cold", "--no-spy", "--", *command)
    assert done.returncode == 0, done.stdout + done.stderr
    return [folder / "otlp.json", folder / "console.json"]


@pytest.mark.parametrize(
    ("instrumentation", "app"),
    [
        ("genai", "openai"),
        ("pydantic_ai", "pydantic_ai"),
        ("openai", "openai"),
        ("anthropic", "anthropic"),
        ("langchain", "langchain"),
        ("langfuse", "openai"),
    ],
)
def test_a_real_trace_gives_the_scenario_back(tmp_path, monkeypatch, instrumentation, app):
    for name, value in CONTENTS.items():
        monkeypatch.setenv(name, value)
    for trace in traces(tmp_path, instrumentation, app):
        assert yaml.safe_load(cli("convert", trace).stdout)["steps"] == STEPS
        assert cli("lint", trace).stdout == "1 passed\n"


def test_a_default_trace_names_the_switches_that_record_its_messages(tmp_path):
    said = cli("convert", traces(tmp_path, "genai", "openai")[0]).stderr
    assert all(f"{name}={value}" in said for name, value in CONTENTS.items())
