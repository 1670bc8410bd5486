"""The parts of the actor-critic learners: PPO, A2C and IMPALA."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
