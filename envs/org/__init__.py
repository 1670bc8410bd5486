"""In Org, agents choose between themselves and an organisation whose health they barely see."""

from .game import Org as Org
from .rules import State as State
