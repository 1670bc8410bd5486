"""In Org, agents choose between themselves and an organisation whose health they barely see."""

from .game import Org
from .rules import State

__all__ = ["Org", "State"]
