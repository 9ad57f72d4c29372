"""What the plugin's parts leave for each other on a test. It loads without the rest of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import pytest

if TYPE_CHECKING:
    from tooldrill.harness.drill import Drill


class AuditHooks(Protocol):
    """How a test of an audit takes part in its drill. A scripted test need not import the audit."""

    @property
    def family(self) -> str: ...
    @property
    def is_drilling(self) -> bool: ...
    def begin(self, drill: Drill) -> None: ...
    def end(self, drill: Drill, failure: BaseException | None) -> BaseException | None: ...


# What became of a test's recordings. They end with its fixtures, after its call was reported.
NOTES: pytest.StashKey[list[str]] = pytest.StashKey()
# These two are set only on a test of an audit.
AUDIT_TEST: pytest.StashKey[AuditHooks] = pytest.StashKey()
TOOL_USE: pytest.StashKey[Callable[[], object]] = pytest.StashKey()
