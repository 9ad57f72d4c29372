"""Cassettes, in vcrpy's format. The journal is imported apart, since it is slow to load."""

from __future__ import annotations

from .interactions import JOURNAL, Cassette
from .reader import build, is_cassette, load, patterns_in, read

__all__ = ["JOURNAL", "Cassette", "build", "is_cassette", "load", "patterns_in", "read"]
