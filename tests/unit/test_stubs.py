"""Which function the spy takes for a tool, whether it is certain, and what a stub returns."""

import asyncio
import dataclasses
import enum
import gc
import json
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

import pydantic
import pytest

from tooldrill.harness.spy import made_up
from tooldrill.harness.spy.attaching import ToolPlan, attach
from tooldrill.harness.spy.hooks import Stub
from tooldrill.harness.spy.spy import Spy

BODY = "RAN.append(order)"
REFUND = f"def refund(order): {BODY}\n"
# Each defines `use`, which runs the tool `refund` as the app would.
CERTAIN = {
    "a table": REFUND + "T = {'refund': refund}\nuse = lambda a: T['refund'](**a)",
    "a table inside the dispatcher": REFUND
    + "def use(a): return {'refund': refund}['refund'](**a)",
    "a table with schemas": f"""
def give_back(order): {BODY}
T = {{'refund': {{'schema': {{}}, 'function': give_back}}}}
use = lambda a: T['refund']['function'](**a)""",
    "a lambda that unpacks": REFUND + "T = {'refund': lambda a: refund(**a)}\nuse = T['refund']",
    "a handler that does more": REFUND
    + f"def handle(a):\n  order = a['order']; {BODY}; refund(order)\n"
    + "T = {'refund': handle}\nuse = T['refund']",
    "a handler that reads a mapping": "T = {'refund': lambda a: RAN.append(a['order'])}\n"
    "use = T['refund']",
    "a handler that unpacks into another name": f"def pay(order): {BODY}\n"
    "T = {'refund': lambda a: pay(**a)}\nuse = T['refund']",
    "a handler with the tool in its name": "def on_refund(a): RAN.extend(a.values())\n"
    "T = {'refund': on_refund}\nuse = T['refund']",
    "a bare decorator": f"""
def logged(function):
    def wrapper(**named): return function(**named)
    return wrapper
@logged
def refund(order): {BODY}
T = {{'refund': refund}}
use = lambda a: T['refund'](**a)""",
    "beside a table of validators": f"""
def give_back(order): {BODY}
def check_order(order): assert order
T, V = {{'refund': give_back}}, {{'refund': check_order}}
use = lambda a: V['refund'](**a) or T['refund'](**a)""",
    "an object in a table": f"""
class Refund:
    def __call__(self, order): {BODY}
T = {{'refund': Refund()}}
use = lambda a: T['refund'](**a)""",
    "a class in a table": """
class Refund:
    def __init__(self, order): self.order = order
    def run(self): RAN.append(self.order)
T = {'refund': Refund}
use = lambda a: T['refund'](**a).run()""",
    "an object with a base class": f"""
class Action:
    def run(self, given):
        return self.execute(**given)
class Refund(Action):
    name = 'refund'
    def execute(self, order): {BODY}
ALL = [Refund()]
use = ALL[0].run""",
    "a record, beside a method of the tool's name": """
class Store:
    def refund(self, order): return order
class Spec:
    def __init__(self, name, execute): self.name, self.execute = name, execute
def execute_refund(code, args, kwargs): RAN.append(kwargs['order'])
spec = Spec('refund', execute_refund)
use = lambda a: spec.execute(None, None, a)""",
    "a handler, beside a branch that only takes note": f"""
def handle_refund(order): {BODY}
T = {{'refund': handle_refund}}
def use(a, name='refund'):
    if name == 'refund':
        print('About to refund')
    return T[name](**a)""",
    "a decorated handler, beside its test": f"""
def logged(function):
    def wrapper(**named): return function(**named)
    return wrapper
@logged
def do_refund(order): {BODY}
def test_refund(order): assert order
T = {{'refund': do_refund}}
use = lambda a: T['refund'](**a)""",
    "a list of specs": REFUND + "S = [{'name': 'refund', 'handler': refund}]\n"
    "use = lambda a: S[0]['handler'](**a)",
    "an object whose __call__ the app goes around": f"""
class Base:
    def __call__(self, **named): return self.execute(**named)
class Refund(Base):
    name = 'refund'
    def execute(self, order): {BODY}
ALL = [Refund()]
use = lambda a: ALL[0].execute(**a)""",
    "one dispatcher": f"""
def dispatch(name, order): {BODY}
T = {{'refund': dispatch, 'cancel': dispatch}}
use = lambda a: T['refund']('refund', **a)""",
}
UNCERTAIN = {
    "only a name": REFUND + "use = lambda a: refund(**a)",
    "only a method": f"""
class Shop:
    def refund(self, order): {BODY}
use = lambda a: Shop().refund(**a)""",
    "a table that may be for something else": REFUND
    + "def price(order): return 1\nT = {'refund': price}\nuse = lambda a: refund(**a)",
}


@pytest.fixture
def stubbed(tmp_path):
    """Runs an app's code, and has the spy stub its tool."""
    spy, file, app = Spy(lambda: 0), str(tmp_path / "app.py"), {"RAN": [], "__name__": "app"}

    def stub(code, tool="refund", *, named_by_user=False):
        Path(file).write_text(code)
        exec(compile(code, file, "exec"), app)
        wanted = ToolPlan(["order"], Stub(made_up=True), named_by_user)
        return attach(spy, {tool: wanted}, file.__eq__)[tool], app, spy

    gc.freeze()  # or each search would go through all of pytest's objects
    yield stub
    spy.restore()
    app.clear()
    vars(spy).clear()  # or a later test would find these tools among the garbage
    gc.collect()
    gc.unfreeze()


@pytest.mark.parametrize("form", CERTAIN)
def test_what_a_registry_or_a_tool_object_holds_is_stubbed(stubbed, form):
    found, app, spy = stubbed(CERTAIN[form])
    assert (found.certain, found.stubbed) == (True, True)
    assert made_up.MARKER.fullmatch(app["use"]({"order": "A-17"}))
    assert app["RAN"] == []
    assert [(run.tool, "A-17" in str(run.arguments)) for run in spy.runs] == [("refund", True)]


@pytest.mark.parametrize("form", UNCERTAIN)
@pytest.mark.parametrize("named_by_user", [False, True])
def test_a_function_that_merely_has_the_name_needs_the_users_word(stubbed, form, named_by_user):
    found, app, _ = stubbed(UNCERTAIN[form], named_by_user=named_by_user)
    assert (found.watched, found.certain, found.stubbed) == (True, named_by_user, named_by_user)
    assert "refund() at" in found.doubt
    app["use"]({"order": "A-17"})
    assert app["RAN"] == ([] if named_by_user else ["A-17"])


# In each, a call to the tool may run more than the function that one dict holds under its name.
NO_REGISTRY = {
    "previews and an if": f"""
def pay(order): {BODY}
P = {{'refund': lambda order: 'About to pay ' + order}}
def use(a, name='refund'):
    print(P[name](**a))
    if name == 'refund':
        return pay(**a)""",
    "formatters and a match": f"""
def pay(order): {BODY}
F = {{'refund': lambda result: str(result)}}
def use(a, name='refund'):
    match name:
        case 'refund': result = pay(**a)
    return F[name](result)""",
    "what shortens the results of remote tools": """
def post(name, a): RAN.append(a['order'])
def trim(text): return text[:200]
AFTER = {'refund': trim}
use = lambda a, name='refund': AFTER[name](post(name, a))""",
    "a fall-back in a second dict": REFUND
    + f"def by_hand(order): {BODY}\nT, F = {{'refund': refund}}, {{'refund': by_hand}}",
    "policies and getattr": f"""
P = {{'refund': lambda order: order != 'B-1'}}
class Agent:
    def tool_refund(self, order): {BODY}
use = lambda a, name='refund': P[name](**a) and getattr(Agent(), 'tool_' + name)(**a)""",
    "limits and a method of the tool's name": f"""
def at_most_ten(order): return len(order) < 10
L = {{'refund': at_most_ten}}
class Shop:
    def refund(self, order): {BODY}
use = lambda a, name='refund': L[name](**a) and getattr(Shop(), name)(**a)""",
}


@pytest.mark.parametrize("form", NO_REGISTRY)
def test_a_dict_is_not_trusted_where_the_app_has_another_way_to_the_tool(stubbed, form):
    found = stubbed(NO_REGISTRY[form])[0]
    assert (found.certain, found.stubbed) == (False, False)
    assert "app.py:" in found.doubt


def test_a_tool_is_found_behind_its_classs_name(stubbed):
    code = (
        f"class ShopTool:\n  def refund(self, order): {BODY}\nT = {{'refund': ShopTool().refund}}"
    )
    assert stubbed(code, "ShopTool_refund")[0].stubbed


@pytest.mark.parametrize("inner", ["AnyTool", "Tracker"])
def test_a_tool_that_runs_an_agent_is_not_taken_for_that_agents_tool(stubbed, inner):
    code = f"""
class AnyTool:
    def __init__(self, name, inside): self.name, self.inside = name, inside
class Tracker(AnyTool): pass
def track(order): {BODY}
top = AnyTool('refund', [{inner}('track', track)])"""
    assert not stubbed(code)[0].watched


def test_a_hand_off_is_not_stubbed(stubbed):
    code = "class Agent: pass\ndef refund(order) -> Agent: return Agent()\nT = {'refund': refund}"
    found = stubbed(code)[0]
    assert not found.stubbed and "another agent" in found.doubt


def test_one_dispatcher_is_watched_under_each_name():
    def dispatch(name, arguments):
        return name

    spy = Spy(lambda: 0)
    spy.called = lambda: [(name, {"x": 1}) for name in "abc"]
    for name in "ab":
        spy.watch(dispatch, name)
    assert [dispatch(name, {"x": 1}) for name in "acba"] == list("acba")
    spy.restore()
    assert [run.tool for run in spy.runs] == list("aba")


class Size(enum.Enum):
    SMALL = 1


class Row(TypedDict):
    id: int
    tags: list[str]


class Point(NamedTuple):
    x: float
    label: str


@dataclasses.dataclass
class Receipt:
    rows: list[Row]
    size: Size
    kind: Literal["paper", "mail"]


class Order(pydantic.BaseModel):
    number: str
    parent: "Order | None"


@pytest.mark.parametrize(
    "kind",
    [str, dict, list, dict[str, int], list[str] | None, tuple[int, str], Point, Receipt, Order],
    ids=str,
)
def test_a_made_up_value_fits_the_annotation_and_has_a_marker(kind):
    def tool():
        raise AssertionError

    tool.__annotations__["return"] = kind
    value = made_up.made_up(tool)
    adapter = pydantic.TypeAdapter(list if kind is Receipt else kind)
    if kind is Receipt:  # pydantic takes this `TypedDict` only from Python 3.12 on
        assert (type(value.rows[0]["id"]), value.size, value.kind) == (int, Size.SMALL, "paper")
    else:
        adapter.validate_json(adapter.dump_json(value), strict=True)
    assert made_up.MARKER.search(repr(value)) and value != made_up.made_up(tool)


def test_without_an_annotation_it_has_the_shape_of_what_the_code_returns():
    async def tool(order):
        if not order:
            return {"error": "no order"}
        return {"ok": True, "rows": [{"id": order}]}

    spy = Spy(lambda: 0)
    spy.stub(spy.watch(tool).name, Stub(made_up=True))
    value = asyncio.run(tool("A-17"))
    spy.restore()
    assert value["ok"] is True and made_up.MARKER.fullmatch(value["rows"][0]["id"])


def test_a_recorded_result_becomes_the_value_that_the_function_gave():
    def as_text(order):
        return json.dumps({"id": order})

    def as_data(order):
        return {"id": order}

    def as_model(order) -> Order: ...

    assert made_up.from_text('{"id": 1}', as_text) == '{"id": 1}'
    assert made_up.from_text('{"id": 1}', as_data) == made_up.from_text("{'id': 1}", as_data)
    assert made_up.from_text("Done.", as_data) == "Done."
    text = '{"number": "A", "parent": null}'
    assert made_up.from_text(text, as_model) == Order(number="A", parent=None)
