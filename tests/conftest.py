import gc

from hypothesis import HealthCheck, settings

from support import clean_environment, tripped
from tooldrill.mockserver.faults import failures

clean_environment()
gc.set_threshold(100_000)  # with thousands of tests in memory, collecting takes much of the time
# Otherwise each audit in this process would wait for two seconds. The tests of that wait set it.
failures.WAIT_SECONDS = 0.01

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_sessionfinish():
    if tripped.FOLDER:
        tripped.write()


def pytest_configure(config):
    if tripped.FOLDER:
        tripped.record()
    config.addinivalue_line("markers", "slow: left out unless -m names it: python dev.py slow")
    config.addinivalue_line("markers", "main_job: also run by python dev.py oldest, and newest")


def pytest_collection_modifyitems(config, items):
    if not any(name in config.option.markexpr for name in ("slow", "main_job")):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
