"""Measure tooldrill and its rivals, and print the figures of docs/reference/speed.md.

python dev.py bench [suites] [audits] [servers] [growth] [cassettes]
"""

import importlib
import sys
import tempfile
from pathlib import Path

print("| measure | tooldrill | against | ratio | target |\n|---|--:|---|--:|---|", flush=True)
with tempfile.TemporaryDirectory() as folder:
    for name in sys.argv[1:] or ["suites", "audits", "servers", "growth", "cassettes"]:
        importlib.import_module(name).measure(Path(folder))
