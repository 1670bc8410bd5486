"""The parts that every learner is made of, and from which you can make your own.

A name is imported on first use, so that a learner's `--help` does not wait for JAX.
`__init__.pyi` lists the names.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
