"""In Blocks, one seat sees the goal and must signal where the other's block belongs."""

from .game import Blocks as Blocks
