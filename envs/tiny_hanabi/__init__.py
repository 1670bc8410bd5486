"""Tiny Hanabi: two cards, two moves, one best code."""

from .game import TinyHanabi, TinyHanabiState

__all__ = ["TinyHanabi", "TinyHanabiState"]
