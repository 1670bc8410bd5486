"""Hanabi (arXiv:1902.00506) is played here on a state of packed bits."""

from .game import Hanabi as Hanabi
from .state import State as State
