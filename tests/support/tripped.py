"""Make sure that each check is tripped by some test.

While TRIPPED_CHECKS names a folder, each test process writes there the checks of the findings that
it made or read. `python dev.py tripped` then names those that no test has tripped.
"""

import os
import sys
from pathlib import Path

FOLDER = os.environ.get("TRIPPED_CHECKS")
SEEN = set()


def record():
    # Not at the top: apps in the tests import `support`, and must not load the judge.
    from tooldrill.harness.judge.findings import Finding

    validate = Finding.__post_init__

    def noting(finding):
        SEEN.add(finding.check)
        validate(finding)

    Finding.__post_init__ = noting


def write():
    Path(FOLDER, f"{os.getpid()}.txt").write_text("\n".join(SEEN))


def verify():
    from tooldrill.harness.judge.verdict import all_checks

    files = Path(FOLDER or sys.exit("Run the tests with TRIPPED_CHECKS set first.")).glob("*.txt")
    seen = {check for file in files for check in file.read_text().split()}
    # The dialects' own tests break each rule, with no judge.
    if missing := [check for check in all_checks(rules={}) if check not in seen]:
        sys.exit(f"No test trips {', '.join(missing)}.")
    print("Each check is tripped by some test.")
