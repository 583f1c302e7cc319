"""JAX runs on Wootz in these tests, and XLA, in the same process, gives the expected values."""

import os

import pytest

os.environ["WOOTZ_JAX"] = "1"
os.environ["WOOTZ_CACHE"] = "0"
os.environ["JAX_PLATFORMS"] = "cpu"

pytest.register_assert_rewrite("backends", "sharded_programs")


def pytest_configure():
    import jax

    jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(scope="session", autouse=True)
def on_wootz():
    import jax

    assert "wootz" in jax.devices()[0].client.platform_version
