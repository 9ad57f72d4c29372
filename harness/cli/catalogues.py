"""The tables of checks, faults and drills as rows, for the command line and the manual."""

from __future__ import annotations

from typing import Any

from tooldrill.harness.audit.drills import all_drills
from tooldrill.harness.judge.verdict import all_checks
from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import FAULTS


def rows(name: str) -> list[dict[str, Any]]:
    """Return a table's rows. Each row starts with its name, its kind and its summary."""
    if name == "checks":
        return [
            {"id": c.id, "severity": c.severity, "summary": c.summary, "hint": c.hint}
            for c in all_checks().values()
        ]
    if name == "faults":
        return [
            {
                "name": f.name,
                "group": f.group,
                "summary": f.summary,
                "default": f.default,
                "dialects": dialects.forms_with(f.name),
            }
            for f in FAULTS.values()
        ]
    return [
        {
            "name": d.name,
            "family": d.family,
            "summary": d.summary,
            "default": d.default,
            "needs_spy": d.stub is not None,
        }
        for d in all_drills().values()
    ]
