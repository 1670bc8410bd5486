"""A best response: R2D2 in one seat, beside a pool of frozen partners."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from jax import Array

from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation, check_seating
from jaxmarl_coop.policy import Policy

from ..core.learner import State
from ..core.pool import Pool
from .from_replay import ReplayLearner
from .level_config import ResponseConfig


class ResponseLearner(ReplayLearner):
    """Its score is what it earns with its partners. `find` gives them, as they are now."""

    config: ResponseConfig

    def __init__(
        self,
        env: Env[Any],
        config: ResponseConfig,
        axis_name: str | None,
        find: Callable[[], Sequence[Policy]],
    ) -> None:
        if env.num_agents < 2:
            raise UserError(f"best_response needs a game with a partner's seat, not {env}.")
        if config.seat is not None and config.seat >= env.num_agents:
            raise UserError(f"seat must be from 0 to {env.num_agents - 1}, not {config.seat}.")
        self._find, self.partners, self.refreshes = find, list(find()), config.refresh
        for partner in self.partners:
            check_seating(env, [partner])
        seats = range(env.num_agents) if config.seat is None else [config.seat]
        self.pool = Pool(self.partners, seats)
        super().__init__(env, config, axis_name, self.pool)

    def with_partners(self, state: State, partners: Sequence[Policy]) -> State:
        """`state` with newer weights for the same partners. Pure, so it may be called in a scan."""
        others = self.pool.with_partners(state.actors.others, partners)
        return state._replace(actors=state.actors._replace(others=others))

    def refresh(self, state: State) -> State:
        partners = list(self._find())
        state, self.partners = self.with_partners(state, partners), partners
        self.pool.partners = partners  # It is scored beside those that it trains with.
        return state

    def resumed(self, stored: Callable[[str], dict[str, Any]]) -> Self:
        if not self.refreshes:
            self.pool.check_stored("partners", stored)
        return self

    def score(self, product: Policy, key: Array, games: int) -> Evaluation:
        return self.pool.score(self.env.standard(), lambda _: product, key, games)
