"""Blocks: one seat sees the goal, and must signal the other's part of it."""

from .game import Blocks

__all__ = ["Blocks"]
