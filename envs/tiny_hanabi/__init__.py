"""Tiny Hanabi has two cards, two moves, and one best way to signal a card."""

from .game import TinyHanabi as TinyHanabi
