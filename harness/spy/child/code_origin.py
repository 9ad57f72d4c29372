"""Tells from a file's path whether it is the standard library's, a package's or the app's own."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

_INSTALLED = re.compile(r"(?:site|dist)-packages[\\/](\w+)")
_STANDARD = (os.path.join(os.path.dirname(os.__file__), ""), "<frozen")


def package_of(file: str) -> str | None:
    """Return the installed package that this file belongs to, if it belongs to one."""
    packages = _INSTALLED.findall(file)
    return packages[-1] if packages else None


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and package_of(file) is None


def is_own(file: str, packages: Collection[str]) -> bool:
    """Say whether this is the app's code.

    `packages` are the installed ones that are the app itself.
    """
    package = package_of(file)
    return package in packages if package else not is_standard(file)
