"""Hanabi for people: games beside agents, replays with their values, and exports."""

from .match import Match, Record, deal, refuse_idle_rules
from .records import exports, read_record
from .replay_page import replay_page
from .sitting import Sitting
from .terminal import play_in_terminal
from .units import unit_of

__all__ = [
    "Match",
    "Record",
    "Sitting",
    "deal",
    "exports",
    "play_in_terminal",
    "read_record",
    "refuse_idle_rules",
    "replay_page",
    "unit_of",
]
