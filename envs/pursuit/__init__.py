"""In Pursuit, pursuers on a grid surround evaders that move at random."""

from .game import Pursuit
from .state import State

__all__ = ["Pursuit", "State"]
