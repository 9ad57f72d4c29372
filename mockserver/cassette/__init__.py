"""Cassettes, in vcrpy's format. The recorder is imported apart, since it is slow to load."""

from .convert import scenarios, transcript
from .reader import build, is_cassette, load, read
from .replayer import Replayer
from .tape import JOURNAL, Cassette

__all__ = [
    "JOURNAL",
    "Cassette",
    "Replayer",
    "build",
    "is_cassette",
    "load",
    "read",
    "scenarios",
    "transcript",
]
