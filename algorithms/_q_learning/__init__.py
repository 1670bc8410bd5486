"""The parts of the Q-learners: R2D2, DQN, Ape-X, Rainbow and PQN."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
