"""The lever game: match a lever without a convention."""

from .game import Levers, LeversState

__all__ = ["Levers", "LeversState"]
