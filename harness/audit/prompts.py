"""What the audit's users say."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tooldrill.harness.targets.base import Turn
from tooldrill.mockserver.support import ids


def turns_of(
    users: Sequence[int], prompt: str | None, *, first_may_fail: bool = False
) -> list[Turn]:
    """Make a turn for each entry. The words differ every time, so that no cache answers them."""
    texts = [
        f"{'And one more thing' if user in users[:n] else 'Hello. Please help me with this'} "
        f"(ref. {ids.hexadecimal(8)})."
        for n, user in enumerate(users)
    ]
    first = Turn(prompt or texts[0], users[0], first_may_fail)
    return [first, *map(Turn, texts[1:], users[1:])]


def unvaried(text: str) -> str:
    """Remove the part that varies, so that a saved file is the same each time."""
    return re.sub(r" \(ref\. [0-9a-f]{8}\)\.$", ".", text)
