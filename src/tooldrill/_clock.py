"""Time that goes on while a test in this process freezes the clock."""

import sys
import time
from functools import partial

# freezegun also replaces each module's own name for the function, but does not look inside this.
now = partial(time.monotonic)


def sleep_is_mocked() -> bool:
    """Say whether a test in this process has made `time.sleep` or `asyncio.sleep` instant."""
    if "asyncio" in sys.modules:
        asyncio = sys.modules["asyncio"]
        if asyncio.sleep is not asyncio.tasks.sleep:
            return True
    # gevent and eventlet replace it with one that does wait.
    owner = str(getattr(time.sleep, "__module__", "")).partition(".")[0]
    return owner not in ("time", "gevent", "eventlet")
