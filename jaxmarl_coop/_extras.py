"""Checking for and importing the packages that only an optional extra installs."""

import importlib
import importlib.util
import sys
from types import ModuleType

from .errors import UserError


def check_extra(package: str, extra: str, asker: str) -> None:
    """Refuse to go on without `package`, and say which extra brings it."""
    if package not in sys.modules and importlib.util.find_spec(package) is None:
        raise UserError(f"{asker} needs {package}: pip install 'jaxmarl-coop[{extra}]'.")


def import_jaxmarl(asker: str) -> ModuleType:
    """Import JaxMARL, sending what it prints to stderr so that the output of `--json` is valid."""
    check_extra("jaxmarl", "jaxmarl", asker)
    # JaxMARL resets sys.stdout to sys.__stdout__, so redirecting the first is not enough.
    streams = {name: getattr(sys, name) for name in ("stdout", "__stdout__", "stderr")}
    vars(sys).update(dict.fromkeys(streams, sys.stderr))
    try:
        return importlib.import_module("jaxmarl")
    finally:
        vars(sys).update(streams)
