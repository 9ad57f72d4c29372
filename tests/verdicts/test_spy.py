"""Watching and stubbing tools, however the app holds them."""

import asyncio
import functools
import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

import tooldrill
from support import findings_of, spelt, tools
from support.loops import Loop

CALL = {"call": "lookup", "args": {"city": "Paris"}}
ECHO = {"say": "${lookup}"}


def using(function):
    class App(Loop):
        def run(self, name, arguments):
            return function(**json.loads(arguments))

    return App


def in_a_dict():
    def lookup(city):
        return "real"

    return lookup, {"f": lookup}["f"]


def decorated():
    suffix = "real"

    @functools.lru_cache
    def lookup(city, *, unit="c"):
        return suffix

    return lookup, lookup


def method():
    class Service:
        def lookup(self, city):
            return "real"

    return Service().lookup, Service().lookup


def coroutine():
    async def lookup(city):
        return "real"

    return lookup, lambda **args: asyncio.run(lookup(**args))


def in_a_running_thread():
    function, _ = in_a_dict()
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    return functools.partial(function), lambda **args: pool.submit(function, **args).result()


HOLDERS = pytest.mark.parametrize(
    "holder", [in_a_dict, decorated, method, coroutine, in_a_running_thread]
)


@HOLDERS
def test_watching_changes_nothing(drill, holder):
    tool, call = holder()
    signature = inspect.signature(tool)
    drill.play(CALL, ECHO)
    drill.watch(tool)
    assert inspect.signature(tool) == signature
    assert using(call)().ask() == "real"


@HOLDERS
def test_a_stub_takes_hold_and_is_taken_away(holder):
    tool, call = holder()
    with tooldrill.Drill() as drill:
        drill.play(CALL, ECHO)
        drill.stub(tool, returns="stubbed")
        assert using(call)().ask() == "stubbed"
    assert call(city="Rome") == "real"


def test_a_stub_that_raises(drill):
    drill.play({**CALL, "returns": {"error": "offline"}}, {"say": "Sorry"})
    drill.stub(tools.lookup, raises=OSError("offline"))
    assert Loop().ask() == "Sorry"


def test_a_closure_is_found_by_name_at_the_first_request(drill):
    def app():
        def made_just_now(city):
            return "real"

        return using(made_just_now)().ask()

    drill.play(CALL, ECHO)
    drill.stub("made_just_now", returns="stubbed")
    assert app() == "stubbed"


def test_a_stub_that_cannot_take_hold_fails_before_any_call():
    with (
        pytest.raises(tooldrill.DrillFailed, match="dispatch.cannot_watch"),
        tooldrill.Drill() as drill,
    ):
        drill.play(CALL, ECHO)
        with pytest.raises(tooldrill.UsageError, match="no Python function"):
            drill.stub(len, returns=1)
        drill.stub("no_such_function", returns=1)
        Loop().ask()
    assert drill.calls == []
    assert spelt(drill.runs[0].findings) == ["dispatch.cannot_watch"]


def test_the_wrong_function_is_named():
    with (
        pytest.raises(tooldrill.DrillFailed, match="note ran in its place"),
        tooldrill.Drill() as drill,
    ):
        drill.play(CALL, ECHO)
        drill.watch(tools.lookup, tools.note)
        using(lambda city: tools.note(city))().ask()
    assert spelt(drill.runs[0].findings) == ["dispatch.tool_not_run"]


def test_coercing_and_dropping_a_key_are_fine(drill):
    args = {"city": "Paris", "days": 100}
    drill.play(
        *({**CALL, "args": args, "fault": f} for f in ("number_as_string", "extra_key")), ECHO
    )
    drill.watch(tools.lookup)
    using(lambda city, days, **_: tools.lookup(city, days=int(days)))().ask()


def test_without_the_spy_a_run_on_bad_input_is_unknown():
    app = using(lambda city: tools.lookup(city))
    assert findings_of(lambda: app().ask(), {**CALL, "fault": "wrong_type"}, ECHO) == []


def test_watching_a_function_under_the_wrong_name_warns():
    def fetch(city):
        return "real"

    for named, checks in (("fetch", ["dispatch.watched_unknown_tool"]), ("lookup", [])):
        with tooldrill.Drill() as drill:
            drill.play(CALL, ECHO)
            drill.watch(**{named: fetch})
            using(fetch)().ask()
        assert [finding.check for finding in drill.runs[0].findings] == checks


class Array:
    """Compares as NumPy's and pandas' do."""

    def __eq__(self, other):
        raise ValueError("the truth value of an array is ambiguous")


class Detached:
    """A database row whose session has closed."""

    def __repr__(self):
        raise RuntimeError("not bound to a session")


@pytest.mark.parametrize("kind", [Array, Detached, object])
@pytest.mark.parametrize("hold", [lambda o: o, lambda o: [o], lambda o: {"rows": o}])
def test_a_tool_may_take_and_return_any_object(kind, hold):
    def lookup(city, context):
        return hold(kind())

    class App(using(lambda city: lookup(city, kind()))):
        def write(self, result):
            return json.dumps(result, default=lambda _: [1, 2])

    with tooldrill.Drill() as drill:
        drill.play({"calls": [CALL, {**CALL, "args": {"city": "Rome"}}]}, {"say": "Done"})
        drill.watch(lookup)
        App().ask()
    assert drill.runs[0].findings == []


@pytest.mark.parametrize(
    ("result", "sent"),
    [
        ("one\ntwo", json.dumps({"result": "one\ntwo"})),
        ("one\ntwo", "It says " + json.dumps("one\ntwo")),
        ('a "café"', json.dumps({"result": 'a "café"'})),
        ({"at": datetime(2020, 1, 2)}, '{"at": "2020-01-02T00:00:00"}'),
        ({"n": 10**5000}, '{"n": 1' + "0" * 5000 + "}"),
    ],
    ids=["lines", "prose", "quotes", "date", "huge"],
)
def test_a_result_may_be_wrapped_and_escaped(result, sent):
    def lookup(city):
        return result

    class App(using(lookup)):
        def write(self, result):
            return sent

    with tooldrill.Drill() as drill:
        drill.play(CALL, {"say": "Done"})
        drill.watch(lookup)
        App().ask()
    assert drill.runs[0].findings == []


def test_a_lost_result_is_found_beside_such_an_object():
    def lookup(city):
        return {"sky": "sunny", "row": Detached()}

    class App(using(lookup)):
        def write(self, result):
            return "done"

    with tooldrill.Drill() as drill:
        drill.play(CALL, {"say": "Done"})
        drill.watch(lookup)
        App().ask()
    assert [finding.check for finding in drill.runs[0].findings] == ["dispatch.result_not_sent"]


def test_watch_gives_each_run(drill):
    given = [{"city": "Paris"}, {"city": "Rome", "unit": "c"}]  # "c" is also the default
    drill.play(*({**CALL, "args": args} for args in given), {"call": "note"}, {"say": "Done"})
    watched, stubbed = drill.watch(tools.lookup), drill.stub(tools.note, raises=OSError("full"))
    Loop().ask()
    assert [call.arguments for call in watched.calls] == given
    assert [call.result["city"] for call in watched.calls] == ["Paris", "Rome"]
    assert [(call.name, str(call.error)) for call in stubbed.calls] == [("note", "full")]


def test_a_stub_gets_past_a_cache_and_does_not_stay_in_it():
    tool, call = decorated()
    call(city="Paris")
    with tooldrill.Drill() as drill:
        drill.play(CALL, ECHO)
        drill.stub(tool, returns="stubbed")
        assert using(call)().ask() == "stubbed"
    assert call(city="Paris") == "real"


def test_a_function_may_have_the_name_of_its_holders_method(drill):
    def run(city):
        return "real"

    class Holder:
        name = "lookup"

        def run(self, **arguments):
            return self.func(**arguments)

    Holder.func = staticmethod(run)
    drill.play({**CALL, "runs": 1}, ECHO)
    drill.watch(Holder())
    assert using(Holder().run)().ask() == "real"
