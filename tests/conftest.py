from hypothesis import HealthCheck, settings

from support import clean_environment

clean_environment()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless -m names it: python dev.py slow")
    config.addinivalue_line("markers", "main_job: also run by python dev.py oldest, and newest")


def pytest_collection_modifyitems(config, items):
    if not any(name in config.option.markexpr for name in ("slow", "main_job")):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
