"""Keeps a test run repeatable, and away from the user's kernel cache."""

import os
import tempfile

from hypothesis import HealthCheck, settings

# Examples that compile are slow the first time, so no limit may depend on the clock.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Not a fixture: a test module may compile while it is being imported.
    cache = tempfile.TemporaryDirectory(prefix="tensorbrook-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["TENSORBROOK_CACHE_DIR"] = cache.name
