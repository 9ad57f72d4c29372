"""The settings of the project that pytest runs in."""

from __future__ import annotations

import pytest

from tooldrill.harness import settings

_SETTINGS: pytest.StashKey[settings.Settings] = pytest.StashKey()


def settings_of(config: pytest.Config) -> settings.Settings:
    """Read the settings once. Raise UsageError if they cannot be used."""
    if _SETTINGS not in config.stash:
        config.stash[_SETTINGS] = settings.load(config.rootpath)
    return config.stash[_SETTINGS]
