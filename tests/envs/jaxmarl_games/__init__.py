"""Without JaxMARL every file here is skipped, before any of its own imports can fail."""

import importlib.util

import pytest

if importlib.util.find_spec("jaxmarl") is None:
    pytest.skip("jaxmarl is not installed", allow_module_level=True)
