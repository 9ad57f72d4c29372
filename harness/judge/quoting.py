"""Quoting calls and the app's own objects in a finding."""

from __future__ import annotations

from collections.abc import Callable

from tooldrill.mockserver.model import Call
from tooldrill.mockserver.support import values


def show(call: Call) -> str:
    return f"{call.name}({values.clip(call.arguments, 60)})"


def written(value: object, form: Callable[[object], str] = repr) -> str:
    """One of the app's own objects as text. Some raise, such as a row whose database has closed."""
    try:
        return form(value)
    except Exception:
        return f"<{type(value).__name__}>"
