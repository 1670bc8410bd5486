"""Arms: a one-step game with rules and conventions."""

from .game import Arms as Arms

__all__ = ["Arms"]
