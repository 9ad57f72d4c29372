"""Python imports this before the app. Every version of Python must be able to read it."""

import os
import sys


def _start():  # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    given = os.environ.get("TOOLDRILL_CHILD")
    # A service's workers need the spy too. A command's children get the variables that they would.
    if given is not None and not given.startswith("service:"):
        del os.environ["TOOLDRILL_CHILD"]
        rest = os.environ.pop("PYTHONPATH", "").partition(os.pathsep)[2]
        if rest:
            os.environ["PYTHONPATH"] = rest
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this stands in front of
    except ImportError:
        sys.modules[__name__] = this
    if given and sys.version_info >= (3, 9):
        spy = type(sys)("_tooldrill_spy")
        spy.__path__ = [os.path.dirname(os.path.dirname(here))]
        sys.modules[spy.__name__] = spy
        __import__("_tooldrill_spy.child.entry", fromlist=["enter"]).enter(given)


if __name__ == "sitecustomize":
    _start()
