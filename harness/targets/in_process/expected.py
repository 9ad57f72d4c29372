"""Notices an exception that the test expected, so that the app is not taken to have succeeded."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import Any

Notice = Callable[[BaseException], None]


def _catchers() -> Iterator[type]:
    """Yield the classes that catch expected exceptions. Their names differ between versions."""
    if pytest := sys.modules.get("pytest"):
        yield type(pytest.raises(Exception))
        if hasattr(pytest, "RaisesGroup"):
            yield pytest.RaisesGroup
    if unittest := sys.modules.get("unittest"):
        yield type(unittest.TestCase().assertRaises(Exception))


def _telling(leave: Callable[..., bool], notice: Notice) -> Callable[..., bool]:
    def __exit__(self: Any, kind: Any, error: Any, trace: TracebackType | None) -> bool:
        __tracebackhide__ = True
        if caught := leave(self, kind, error, trace):
            left = error.__traceback__  # unittest takes it away
            notice(error.with_traceback(trace))
            error.__traceback__ = left
        return caught

    return __exit__


@contextmanager
def noticed(notice: Notice) -> Iterator[None]:
    """Call `notice` with what `pytest.raises`, `pytest.RaisesGroup` and `assertRaises` catch."""
    with ExitStack() as stack:
        catcher: Any
        for catcher in _catchers():
            stack.callback(setattr, catcher, "__exit__", catcher.__exit__)
            catcher.__exit__ = _telling(catcher.__exit__, notice)
        yield
