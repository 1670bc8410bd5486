"""In the lever game, two players must pull the same lever without a convention."""

from .game import Levers as Levers
