import os
import shutil
import tempfile

import jax

# Two devices, so that sharded training is tested on any machine.
jax.config.update("jax_num_cpu_devices", 2)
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
