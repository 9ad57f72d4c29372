"""What a command says beside its result."""

from __future__ import annotations

import sys


def complain(message: str) -> None:
    from tooldrill.harness.reports.lines import visible

    print("tooldrill:", "\n".join(map(visible, message.split("\n"))), file=sys.stderr)
