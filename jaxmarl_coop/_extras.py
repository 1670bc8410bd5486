"""Packages that only some users need."""

import importlib
import importlib.util
import sys
from types import ModuleType

from .errors import UserError

_STREAMS = ("stdout", "__stdout__", "stderr")


def check_extra(package: str, extra: str, asker: str) -> None:
    """Refuse to go on without `package`, and say which extra brings it."""
    if package not in sys.modules and importlib.util.find_spec(package) is None:
        raise UserError(f"{asker} needs {package}: pip install 'jaxmarl-coop[{extra}]'.")


def import_jaxmarl(asker: str) -> ModuleType:
    """As JaxMARL loads, it points the streams back at the originals and prints, which would spoil
    the output of `--json`."""
    check_extra("jaxmarl", "jaxmarl", asker)
    streams = {name: getattr(sys, name) for name in _STREAMS}
    vars(sys).update(dict.fromkeys(_STREAMS, sys.stderr))
    try:
        return importlib.import_module("jaxmarl")
    finally:
        vars(sys).update(streams)
