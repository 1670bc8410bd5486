"""What all value learners share: how they explore, and their mixer."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import exploration
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import legal_argmax, masked_mean
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.optimizers import ramp

from .._core.actors import Actors
from .._core.learner import CoreLearner, State
from .._core.steps import legal_actions
from .config import ValueConfig
from .setup import ValueSetup


class ValueLearner(CoreLearner):
    """Plays its best action, or a softmax sample, but for epsilon."""

    config: ValueConfig
    setup: ValueSetup

    def _init_critic(self, key: Array) -> Any:
        if not self.setup.sees_state:
            return None
        values, state = jnp.zeros(self.env.num_agents), jnp.zeros(self.setup.state_size)
        return self.setup.mixer.init(key, values, state)

    def _choose(
        self, state: State, keys: Array, playing: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        sight, (softmax_key, epsilon_key) = playing.sight, keys
        legal = legal_actions(self.setup, sight)
        if sight.temperature is None:
            greedy = legal_argmax(outputs.advantage, legal)
        else:
            greedy = exploration.boltzmann(softmax_key, outputs.advantage, legal, sight.temperature)
        ladder = self._epsilons(state)
        epsilon = ladder[self._rungs(playing, len(ladder))]
        return exploration.epsilon_greedy(epsilon_key, greedy, legal, epsilon), greedy

    def _epsilons(self, state: State) -> Array:
        config, hyper = self.config, state.hyper
        ladder = exploration.epsilon_ladder(hyper["epsilon"], hyper["epsilon_alpha"], config.levels)
        boost = hyper["epsilon_boost"] * (1 - ramp(self._progress(state), 0, hyper["boost_end"]))
        return (jnp.array(config.epsilons) if config.epsilons else ladder) + boost

    def _rungs(self, playing: Actors, rungs: int) -> Array:
        if playing.temperament.rung is not None:
            return jnp.take_along_axis(playing.temperament.rung, playing.sight.seat, axis=1)
        # Games are dealt to devices in turn, so that each device holds the whole ladder.
        game = jnp.arange(self.setup.games) * self.setup.axis.size + self.setup.axis.index
        return jnp.round(game * ((rungs - 1) / max(self.config.games - 1, 1))).astype(int)[:, None]


def td_metrics(td_error: Array, chosen_q: Array, aux_loss: Array, valid: Array) -> Metrics:
    """Means over the valid moves. `aux_loss` leaves the others out, and may be summed over time."""
    return {
        "td_error": masked_mean(jnp.abs(td_error), valid),
        "q": masked_mean(chosen_q, valid),
        "aux_loss": jnp.sum(aux_loss) / jnp.maximum(jnp.sum(valid), 1),
    }
