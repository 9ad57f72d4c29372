"""The options that ask for a report. The commands and the plugin load this before all else."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

REPORTS = {"json": "a JSON report", "junit": "a JUnit XML report", "html": "an HTML report"}


def reports_named_in(words: Sequence[str], prefix: str = "--") -> dict[str, Path]:
    """Give the path of each report, by its format, from a command line that was refused."""
    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in REPORTS:
        lenient.add_argument(f"{prefix}{name}", dest=name, nargs="?")
    found, _ = lenient.parse_known_args(words[: words.index("--")] if "--" in words else words)
    return {name: Path(path) for name, path in vars(found).items() if path}
