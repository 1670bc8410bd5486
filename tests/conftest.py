import gc
import os
import shutil
import tempfile

import jax
import pytest

import tests.toy_games  # noqa: F401  A stored run opens only if its game's module is imported.
from jaxmarl_coop.runner.machine import enable_compile_cache

# Four devices, so that sharded training is tested on any machine.
jax.config.update("jax_num_cpu_devices", 4)
# A GPU rounds float32 products to 10 bits by default, and is shared with child processes.
jax.config.update("jax_default_matmul_precision", "highest")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Tracing makes many small objects, and by default the collector scans them again and again.
gc.set_threshold(50_000, 20, 20)

# Tests spend their time compiling, so they and their child processes compile as cheaply as they
# can. `.ci/run` also trains from each install, with the compiler as users have it.
JAX_OPTIONS = {
    "jax_disable_most_optimizations": True,
    "jax_persistent_cache_min_compile_time_secs": 0.05,
    "jax_traceback_in_locations_limit": 0,
}
XLA_FLAGS = ["--xla_cpu_parallel_codegen_split_count=1"]
if jax.__version_info__ < (0, 11):  # A later XLA may lack the flag, and then aborts.
    XLA_FLAGS.append("--xla_cpu_use_fusion_emitters=false")


def pytest_configure(config):
    """Workers and child processes share one compile cache, which starts empty."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        os.environ["XDG_CACHE_HOME"] = folder = tempfile.mkdtemp(prefix="jaxmarl-coop-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        os.environ["XLA_FLAGS"] = " ".join([*XLA_FLAGS, os.environ.get("XLA_FLAGS", "")]).strip()
    for name, value in JAX_OPTIONS.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    enable_compile_cache()


@pytest.fixture
def page():
    """A tab of the Chromium on PATH, or of the one that CHROMIUM names. A script error fails."""
    playwright = pytest.importorskip("playwright.sync_api")
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with playwright.sync_playwright() as driver:
        browser, errors = driver.chromium.launch(executable_path=program, args=flags), []
        tab = browser.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert not errors
