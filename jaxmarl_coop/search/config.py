"""The settings of a search."""

import dataclasses
from typing import Any

import jax

from ..settings import check_settings, marked, setting, values_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """A SearchConfig says how much a search works, and how boldly it departs from the blueprint.

    A move's *gap* is how far the blueprint ranks it below its own choice, in units of the median
    gap of its second choice. As a pytree, the leaves are the traced settings.
    """

    particles: int = setting(
        64, "Guesses at what the seat cannot see; also the rollouts in a round", low=2, high=65536
    )
    sweeps: int = setting(
        1,
        "Times that each item of each particle is redrawn in a turn",
        low=0,
        high=1000,
        traced=True,
    )
    softness: float = setting(
        0.02, "The gap at which a partner's move is e times less likely", low=0, traced=True
    )
    floor: float = setting(
        1e-4, "The least likelihood of a partner's move", low=0, high=1, traced=True
    )
    moves: int = setting(
        8, "The most moves to compare, by the blueprint's ranking", low=1, high=10**4, traced=True
    )
    reach: float = setting(4.0, "The largest gap of a move that is tried", low=0, traced=True)
    rollouts: int = setting(
        256, "The most rollouts of one move, rounded up to rounds", low=1, high=10**7, traced=True
    )
    horizon: int | None = setting(
        12,
        "Moves after which a rollout takes a fitted value; none: it plays to the end",
        low=2,
        high=10**6,
        traced=True,
    )
    threshold: float = setting(
        0.01, "Points by which a move must beat the blueprint's", low=0, traced=True
    )
    anchor: float = setting(0.01, "Further points for each unit of its gap", low=0, traced=True)
    caution: float = setting(
        0.5, "Standard errors by which it must beat them both", low=0, traced=True
    )

    def __post_init__(self) -> None:
        check_settings(self)


def _flatten(config: SearchConfig) -> tuple[list[Any], int]:
    values = values_of(config)
    return [values[name] for name in _TRACED], config.particles


def _unflatten(particles: int, leaves: Any) -> SearchConfig:
    config = object.__new__(SearchConfig)  # The leaves may be tracers, which cannot be checked.
    vars(config).update(zip(_TRACED, leaves, strict=True), particles=particles)
    return config


_TRACED = marked(SearchConfig, "traced")
jax.tree_util.register_pytree_node(SearchConfig, _flatten, _unflatten)
