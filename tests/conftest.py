import os
import shutil
import tempfile

import jax
import pytest

# Four devices, so that sharded training is tested on any machine.
jax.config.update("jax_num_cpu_devices", 4)
# Tests spend their time compiling. Child processes still run the optimised programs.
jax.config.update("jax_disable_most_optimizations", True)
# A GPU rounds float32 products to 10 bits by default, and is shared with child processes.
jax.config.update("jax_default_matmul_precision", "highest")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_configure(config):
    """Workers and child processes share one compile cache, and it is not the user's."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        os.environ["XDG_CACHE_HOME"] = folder = tempfile.mkdtemp(prefix="jaxmarl-coop-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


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
