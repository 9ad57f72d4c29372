"""Reports. A run becomes plain, redacted data once, and every report is made from that."""

from .data import to_data
from .files import begin, write
from .scorecard import scorecard_text, tests_text, warnings_text
from .summary import document
from .text import failure_text

__all__ = [
    "begin",
    "document",
    "failure_text",
    "scorecard_text",
    "tests_text",
    "to_data",
    "warnings_text",
    "write",
]
