"""Writing reports to disk."""

from __future__ import annotations

from collections.abc import Sequence
from json import dumps
from pathlib import Path

from tooldrill.mockserver.support.errors import UsageError

from .data import Data
from .summary import document


def write(
    runs: Sequence[Data],
    *,
    json: str | Path | None = None,
    junit: str | Path | None = None,
    html: str | Path | None = None,
) -> None:
    """Write the reports that have a path. One that cannot be written does not stop the rest."""
    texts = []
    if json:
        texts.append((json, dumps(document(runs), ensure_ascii=False, indent=2) + "\n"))
    if junit:
        from .junit import render as render_junit

        texts.append((junit, render_junit(runs)))
    if html:
        from .page import render as render_page

        texts.append((html, render_page(runs)))
    problems = []
    for name, text in texts:
        path = Path(name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
        except FileExistsError as error:
            problems.append(f"cannot write the report {name}: {error.filename} is not a folder")
        except OSError as error:
            problems.append(f"cannot write the report {name}: {error.strerror}")
    if problems:
        raise UsageError("; ".join(problems))
