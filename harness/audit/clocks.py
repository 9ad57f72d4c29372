"""How long an audit must wait until a clock in the app's prompt has moved on."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from tooldrill import _clock
from tooldrill.harness.judge import cache_losses
from tooldrill.mockserver.transcript import Exchange

_WITHOUT_SECONDS = re.compile(rb"(?<![\d:])(\d\d?):(\d\d)(?!\d|:\d)")
_NEAR = 40  # characters between the year and the time of day in one date


def moved_on_at(cached: Sequence[Exchange]) -> float:
    """Return when any clock in these prompts will have changed, by the monotonic clock.

    A clock without seconds may take a minute. We wait for it only where it would defeat the cache.
    """
    now = datetime.now().astimezone()
    if any(_loses_cache_next_minute(exchange, now) for exchange in cached):
        return _clock.now() + 60 - now.second
    return (cached[-1].arrived or 0) + 1


def _loses_cache_next_minute(exchange: Exchange, now: datetime) -> bool:
    def changed(time: re.Match[bytes]) -> bytes:
        return time[1] + b":99" if _shows(time, now) else time[0]

    later = replace(exchange, raw=_WITHOUT_SECONDS.sub(changed, exchange.raw), conversation=None)
    return any(cache_losses.losses([exchange, later], with_history=False))


def _shows(time: re.Match[bytes], now: datetime) -> bool:
    """Say whether this is the present time: here, in UTC, or with a date in any other zone."""
    hour, minute = int(time[1]) % 12, int(time[2])
    if any((hour, minute) == (at.hour % 12, at.minute) for at in (now, now.astimezone(UTC))):
        return True
    nearby = time.string[max(0, time.start() - _NEAR) : time.end() + _NEAR]
    return minute == now.minute and b"%d" % now.year in nearby
