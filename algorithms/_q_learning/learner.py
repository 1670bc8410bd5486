"""What all value learners share: how they explore, and their mixer."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import exploration
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import legal_argmax, masked_mean
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.optimizers import ramp

from ..core.actors import Actors, Temperament
from ..core.learner import CoreLearner, State
from ..core.steps import Sight, legal_actions
from .config import ValueConfig
from .setup import ValueSetup


class ValueLearner(CoreLearner):
    """Plays its best action, or a softmax sample, but for epsilon."""

    config: ValueConfig
    setup: ValueSetup

    def _acting(self, state: State) -> Any:
        """The online and target parameters that the games have, each with the mixer's."""
        return state.stale or (state.models.params, state.models.target_params)

    def _acting_params(self, state: State) -> Any:
        (network, _), _ = self._acting(state)
        return network

    def _init_critic(self, key: Array) -> Any:
        if not self.setup.sees_state:
            return None
        values, state = jnp.zeros(self.env.num_agents), jnp.zeros(self.setup.state_size)
        return self.setup.mixer.init(key, values, state)

    def _choose(
        self, state: State, keys: Array, playing: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        epsilon = self._seat_epsilons(state, playing.temperament)
        if epsilon.shape[-1] > 1:
            epsilon = jnp.take_along_axis(epsilon, playing.sight.seat, axis=-1)
        return explore(self.setup, keys, playing.sight, outputs, epsilon)

    def _epsilons(self, state: State) -> Array:
        config, hyper = self.config, state.hyper
        ladder = exploration.epsilon_ladder(
            hyper["epsilon"], hyper["epsilon_alpha"], config.ladder_rungs
        )
        boost = hyper["epsilon_boost"] * (1 - ramp(self._progress(state), 0, hyper["boost_end"]))
        return (jnp.array(config.epsilons) if config.epsilons else ladder) + boost

    def _seat_epsilons(self, state: State, temperament: Temperament) -> Array:
        """f32[..., games, seats]; or f32[games, 1], where a game's seats keep one rung."""
        ladder = self._epsilons(state)
        if temperament.rung is not None:
            return ladder[temperament.rung]
        # Games are dealt to devices in turn, so that each device holds the whole ladder.
        game = jnp.arange(self.setup.games) * self.setup.axis.size + self.setup.axis.index
        rung = jnp.round(game * ((len(ladder) - 1) / max(self.config.games - 1, 1)))
        return ladder[rung.astype(int)[:, None]]


def explore(
    setup: ValueSetup, keys: Array, sight: Sight, outputs: Outputs, epsilon: ArrayLike
) -> tuple[Array, Array]:
    """The int32[..., S] actions from two keys, and what they would be without epsilon."""
    (softmax_key, epsilon_key), legal = keys, legal_actions(setup, sight)
    if sight.temperature is None:
        greedy = legal_argmax(outputs.advantage, legal)
    else:
        greedy = exploration.boltzmann(softmax_key, outputs.advantage, legal, sight.temperature)
    return exploration.epsilon_greedy(epsilon_key, greedy, legal, epsilon), greedy


def td_metrics(td_error: Array, chosen_q: Array, aux_loss: Array, valid: Array) -> Metrics:
    """Means over the valid moves. `aux_loss` leaves the others out, and may be summed over time."""
    return {
        "td_error": masked_mean(jnp.abs(td_error), valid),
        "q": masked_mean(chosen_q, valid),
        "aux_loss": jnp.sum(aux_loss) / jnp.maximum(jnp.sum(valid), 1),
    }
