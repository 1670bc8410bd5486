"""Arms: a one-step game with rules and conventions."""

from .game import Arms

__all__ = ["Arms"]
