"""Python imports this before the app. Every version of Python must be able to read it."""

import os
import sys


def _start():  # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    # Audit hooks came with Python 3.8. An older one is left to the proxy variables.
    if os.environ.get("TOOLDRILL_GUARD") and hasattr(sys, "addaudithook"):
        package = type(sys)("_tooldrill_guard")
        package.__path__ = [os.path.dirname(here)]
        sys.modules[package.__name__] = package
        __import__("_tooldrill_guard.process", fromlist=["guard"]).guard()
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the app's own, which this one hides
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _start()
