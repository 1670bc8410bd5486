"""Multi-echelon inventory control, on built-in supply networks or your own."""

from .game import Inventory as Inventory
from .state import State as State
