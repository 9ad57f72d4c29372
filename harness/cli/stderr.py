"""Printing a command's notes and errors on standard error."""

from __future__ import annotations

import sys
from contextlib import suppress


def complain(message: str) -> None:
    from tooldrill.harness.reports.lines import inert, visible
    from tooldrill.harness.targets import user_secrets
    from tooldrill.mockserver.support.redact import Redactor

    secrets: list[str] = []  # the message may quote a command or a file
    with suppress(OSError):  # the `.env` files come last, and their folder may be gone
        secrets.extend(user_secrets.at_hand())
    message = Redactor(secrets).text(message)
    print("tooldrill:", inert("\n".join(map(visible, message.split("\n")))), file=sys.stderr)
