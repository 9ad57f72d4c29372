"""What a project can now take out of its baseline and its `allow` entries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .data import Data
from .lines import Line, brief, line, plural


def notes(baseline: Data | None, unused_allow: Sequence[str]) -> Iterator[Line]:
    if baseline and baseline["fixed"]:
        count = plural(len(baseline["fixed"]), "cause")
        advice = (
            "" if baseline["written"] is not None else " Update it to keep them from returning."
        )
        yield line((f"Fixed: {count} in {baseline['file']}.", "bold green"), advice)
        yield from (line(_described(entry), indent=2) for entry in baseline["fixed"])
    if baseline and baseline["written"] is not None:
        yield line(f"Wrote {plural(baseline['written'], 'cause')} to {baseline['file']}.")
    if unused_allow:
        yield line(("These allow entries matched nothing in this audit:", "bold cyan"))
        yield from (line(entry, indent=2) for entry in unused_allow)


def _described(entry: Data) -> str:
    if "file" in entry:
        return brief(f"{entry['check']} in {entry['file']}: {entry.get('code', '')}")
    return brief(f"{entry['check']}, seen in {', '.join(entry['seen_in'])}")
