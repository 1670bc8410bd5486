"""Hanabi (arXiv:1902.00506) is played here on a state of packed bits."""

from .game import Hanabi
from .state import State

__all__ = ["Hanabi", "State"]
