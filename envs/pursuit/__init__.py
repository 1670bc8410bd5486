"""In Pursuit, pursuers on a grid surround evaders that move at random."""

from .game import Pursuit as Pursuit
from .rules import State as State
