"""Opening a logged list of messages, a logged request body, or a trace."""

from __future__ import annotations

from .opening import of_data, of_file
from .rebuilding import Incident

__all__ = ["Incident", "of_data", "of_file"]
