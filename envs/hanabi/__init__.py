"""Hanabi (arXiv:1902.00506) on bit-level state."""

from .game import Hanabi
from .state import State

__all__ = ["Hanabi", "State"]
