"""Search at test time: one seat improves on a fixed policy by rollouts (arXiv:1912.02318).

blueprint = make_blueprint(env, policy)
record = start_record(blueprint, state, seat)
decision = search(blueprint, record, key)                  # on the seat's turn
record = extend_record(blueprint, record, action, state)   # after everyone's moves
"""

from .beliefs import Particles, exact_belief, exact_table, learned_belief
from .blueprint import Blueprint
from .config import SearchConfig
from .decision import Decision, search
from .games import SearchEvaluation, evaluate_search
from .particles import particle_belief
from .record import Record, extend_record, start_record
from .survey import make_blueprint

__all__ = [
    "Blueprint",
    "Decision",
    "Particles",
    "Record",
    "SearchConfig",
    "SearchEvaluation",
    "evaluate_search",
    "exact_belief",
    "exact_table",
    "extend_record",
    "learned_belief",
    "make_blueprint",
    "particle_belief",
    "search",
    "start_record",
]
