"""A script that looks at functions of every shape, with and without a copy of the spy beside it."""

import asyncio
import functools
import inspect
import pickle
import sys
import traceback

from spy.hooks import Stub
from spy.spy import Spy

UNIT = "c"


def plain(city, days=1):
    """Looks a city up."""
    found = [city for _ in range(days)]
    return found, UNIT


def every_kind(a, /, b=2, *rest, c, d=4, **more):
    return a, b, rest, c, d, more


def captures_its_argument(city):
    return (lambda: city)()


async def waits(city: str, *, days: int = 1) -> str:
    await asyncio.sleep(0)
    return city * days


def fails(city):
    raise LookupError(city)


async def fails_later(city):
    raise LookupError(city)


def closure():
    first, second = "<", ">"

    def inner(city, context=None):
        nonlocal first
        first = local = first
        return local + city + second

    return inner


class Base:
    def look(self, city):
        return city


class Derived(Base):
    def look(self, city):
        return super().look(city) + "!"


@functools.wraps(plain)
def decorated(*args, **kwargs):
    return plain(*args, **kwargs)


def looks(function):
    code = inspect.unwrap(getattr(function, "__func__", function)).__code__
    names = [name for name in dir(code) if name.endswith(("name", "names", "count", "freevars"))]
    return [
        {name: getattr(code, name) for name in [*names, "co_flags", "co_firstlineno"]},
        inspect.signature(function),
        inspect.signature(function, follow_wrapped=False),
        inspect.getfullargspec(function),
        inspect.getsource(function),
        inspect.getclosurevars(function).nonlocals,
        inspect.iscoroutinefunction(function),
        function.__doc__,
        dict(vars(function)),
    ]


def outcome(function, args, kwargs):
    try:
        result = function(*args, **kwargs)
        return asyncio.run(result) if inspect.iscoroutine(result) else result
    except Exception as error:
        return repr(error), [(f.name, f.lineno) for f in traceback.extract_tb(error.__traceback__)]


for function, args, kwargs, seen in [
    (plain, ["Rome"], {}, [{"city": "Rome"}]),
    (plain, [], {"town": "Rome"}, []),
    (decorated, ["Rome", 2], {}, [{"city": "Rome", "days": 2}]),
    (every_kind, [1, 5, 6], {"c": 3, "e": 7}, [{"a": 1, "b": 5, "rest": (6,), "c": 3, "e": 7}]),
    (captures_its_argument, ["Rome"], {}, [{"city": "Rome"}]),
    (waits, ["Rome"], {"days": 2}, [{"city": "Rome", "days": 2}]),
    (fails, ["Rome"], {}, [{"city": "Rome"}]),
    (fails_later, ["Rome"], {}, [{"city": "Rome"}]),
    (closure(), ["Rome"], {}, [{"city": "Rome"}]),
    (Derived().look, ["Rome"], {}, [{"city": "Rome"}]),
    (lambda: "nothing", [], {}, [{}]),
]:
    # Often enough for the interpreter to specialise the call.
    before = looks(function), [outcome(function, args, kwargs) for _ in range(20)]
    spy = Spy(lambda: 0)
    spy.watch(function)
    during = looks(function), [outcome(function, args, kwargs) for _ in range(20)]
    spy.restore()
    assert during == before, (during[0], before[0], during[1][0], before[1][0])
    assert (looks(function), outcome(function, args, kwargs)) == (before[0], before[1][0])
    assert [run.arguments for run in spy.runs] == seen * 20, spy.runs

spy = Spy(lambda: 0)
spy.stub(spy.watch(plain).name, Stub(interrupts=True))
spy.stub(spy.watch(waits).name, Stub(interrupts=True))
assert pickle.loads(pickle.dumps(plain)) is plain
for function, kind in (plain, KeyboardInterrupt), (waits, asyncio.CancelledError):
    try:
        raise AssertionError(outcome(function, ["Rome"], {}))
    except kind:
        assert outcome(function, ["Rome"], {}) in ("Rome", (["Rome"], "c"))

if sys.version_info >= (3, 14):

    def lazy(city: NotDefinedYet):  # noqa: F821
        return city

    spy.watch(lazy)
    NotDefinedYet = str
    assert (lazy("Rome"), lazy.__annotations__) == ("Rome", {"city": str})

print("all the same")
