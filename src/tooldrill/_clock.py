"""Time that goes on while a test in this process freezes the clock."""

import time
from functools import partial

# freezegun also replaces each module's own name for the function, but does not look inside this.
now = partial(time.monotonic)
