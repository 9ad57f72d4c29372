"""Scenario files as people write them."""

import json

import jsonschema_rs
import pytest
import yaml

import tooldrill
from support import ROOT
from tooldrill.mockserver import scenario

CLEAN = "prompt: 東京\nsteps:\n  - call: f\n    args: {a: 1}\n  - say: |\n      one\n      two\n"
FILES = sorted((ROOT / "scenarios").rglob("*.yaml"))


@pytest.fixture
def load(tmp_path):
    def load(content, name="my scenario.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return scenario.load(tmp_path / name)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"---\n# mine\n{CLEAN}\n\n",
        CLEAN.replace("{a: 1}", """'{"a": 1}'"""),
    ],
)
def test_a_file_as_people_save_it(load, saved):
    assert load(saved) == load(CLEAN)


def test_json_with_tabs_and_a_bom(load):
    text = json.dumps(yaml.safe_load(CLEAN), indent="\t")
    assert load(text.encode("utf-8-sig"), "s.json") == load(CLEAN)


def test_what_yaml_would_mistake_stays_text(load):
    steps = load(
        "- call: f\n  args: {a: no, b: 12:30, c: 2024-01-02, d: 01234, e: 1.5, f: true, g: null}\n"
        "- say: 1.10\n"
    ).steps
    assert list(steps[0].calls[0].args.values()) == [
        "no",
        "12:30",
        "2024-01-02",
        "01234",
        1.5,
        True,
        None,
    ]
    assert steps[1].say == "1.10"


@pytest.mark.parametrize(
    "value", ["“Hi”", "\xa0a", "a\u3000", "a\ud800b", "😀", 10**4000, "9" * 5000], ids=type
)
def test_an_odd_value_loads_as_json_writes_it_and_survives_a_dump(load, value):
    loaded = load(f"- call: f\n  args: {json.dumps({'a': value})}\n")
    assert loaded.steps[0].calls[0].args == {"a": value}
    assert load(scenario.dump(loaded)) == loaded


def test_typographic_marks_inside_a_text_are_kept(load):
    text = "“Hi”, she said\xa0; it’s “fine”"
    assert load(f"- say: {text}\n").steps[0].say == text


def test_anchors_and_merge_keys(load):
    steps = load("- &a {call: f, args: {x: 1}}\n- {<<: *a, as: second}\n").steps
    assert (steps[1].calls[0].args, steps[1].calls[0].label) == ({"x": 1}, "second")


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("steps:\n  - say: a\n  - cal: f\n", 3, "unknown key 'cal'. Did you mean 'call'?"),
        ("steps:\n  - call: f\n    arguments: {}\n", 3, "Did you mean 'args'?"),
        ("step:\n  - say: a\n", 1, "Did you mean 'steps'?"),
        ("steps:\n  - say: a\n    say: b\n", 3, "given twice"),
        ("steps:\n  - say: a: b\n", 2, "in quotes"),
        ("steps:\n\t- say: a\n", 2, "not tabs"),
        ("steps:\n  - call: f\n    args: {a:1}\n", 3, "space after each colon"),
        ("steps:\n  - call: f\n  - call: g\n    args: {a: ${f.x}}\n", 4, "quote a reference"),
        ("steps:\n  - call: f\n  - args: {a: 1}\n", 3, "needs a `call` beside it"),
        ("steps:\n  - call：f\n", 2, "plain colon"),
        ("steps:\n  - call: f\n    fault: truncate_json\n", 3, "Did you mean 'truncated_json'?"),
        ("steps:\n  - say: a\n    fault: wrong_type\n", 3, "needs a `call`"),
        (
            "steps:\n  - call: geo\n  - say: ${goe.lat}\n",
            3,
            "no earlier step calls or labels 'goe'",
        ),
        ("steps:\n  - say: ${oops\n", 2, "is not a reference"),
        ("steps:\n  - say: a\n    repeat: 0\n", 3, "from 1 to 10,000"),
        ("steps:\n  - say: a\n    delay: 2s\n", 3, "number of seconds"),
        ("steps:\n  - say: a\n    repeat: forever\n  - say: b\n", 4, "repeats forever"),
        ("version: 2\nsteps: []\n", 1, "format version 1, not 2"),
        ("steps: !!python/object/apply:os.getcwd []\n", 1, "not plain data"),
        ("steps:\n  - say: 東京\n".encode("shift-jis"), 2, "save it as UTF-8"),
        ("```yaml\nsteps: [{say: a}]\n```\n", 1, "Markdown code fence"),
        ("prompt:\xa0a\nsteps: [{say: a}]\n", 2, "no-break space"),
        ("steps:\n  - {call: f, as: Tokyo}\n  - say: ${tokyo}\n", 3, "Did you mean 'Tokyo'?"),
        ("- call: f\n  args:\n    a:\n    \xa0\xa0b: 1\n", 4, "no-break space"),
        ("- call: f\n  args:\n    a: \xa012\n", 3, "no-break space"),
        ("- call: f\u3000\n", 1, "full-width space"),
        ("- call: f\n  args: {a:\xa01}\n", 2, "no-break space"),
        ("- call: f\n  args: {a: “Paris”}\n", 2, "not curly ones"),
        ("- call: f\n  args: {‘a’: 1}\n", 2, "not curly ones"),
        ("- call: f\n  args: {a: “Paris, France”}\n", 2, "not curly ones"),
        ('- say: "C:\\Users"\n', 1, "backslash twice"),
        ('- say: "\\UFFFFFFFF"\n', None, "no character"),
        ("- say: a\n---\n- say: b\n", 2, "document in the stream but found another"),
        pytest.param(f"- call: f\n  args: {'9' * 4301}\n", 2, "over 4,300 digits", id="digits"),
        ("", None, "expected a scenario"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(load, content, line, cause):
    with pytest.raises(tooldrill.UsageError) as caught:
        load(content)
    assert f"my scenario.yaml{f':{line}' if line else ''}: " in str(caught.value)
    assert cause in str(caught.value)


def test_a_mistake_in_json_has_a_line_too(load):
    with pytest.raises(tooldrill.UsageError, match=r"s\.json:3: unknown key 'sya'"):
        load('{\n\t"steps": [\n\t\t{"sya": "a"}\n\t]\n}', "s.json")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_shipped_scenarios_fit_the_editors_schema_and_survive_a_dump(path, load):
    jsonschema_rs.validate(scenario.json_schema(), yaml.safe_load(path.read_bytes()))
    assert load(scenario.dump(scenario.load(path))) == scenario.load(path)


def test_the_editors_schema_rejects_a_typo():
    for step in ({"sya": "a"}, {"call": "f", "fault": "nope"}):
        assert not jsonschema_rs.is_valid(scenario.json_schema(), {"steps": [step]})


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("${r.n}", 1.5),
        ("is ${r.n}", "is 1.5"),
        ("${r.天気.0}", None),
        ("${r.天気[-1]}", {"a": True}),
        ('${r["a.b"]}', "dotted"),
        ("${r.nested.x}", 2),
        ("$${r.n} and $5", "${r.n} and $5"),
    ],
)
def test_references(text, filled):
    result = {"n": 1.5, "天気": [None, {"a": True}], "a.b": "dotted", "nested": '{"x": 2}'}
    assert scenario.fill(text, {"r": result}) == filled
