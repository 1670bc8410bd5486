"""The inventory game's public interface."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Box, Draws, Env, Outcome, check_draws, select, shaped
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import check_settings, setting
from jaxmarl_coop.settings.conditions import Condition, one_of

from . import search
from .accounting import as_actions
from .files import sources
from .flows import calibration, margins
from .groups import pick
from .network import OUTSIDE, Network
from .reference import Reference
from .rules import Corrected, State


@dataclasses.dataclass(frozen=True)
class Inventory(
    Env[State], can.Graph, can.Calibrated, can.ReadsFiles, can.HeldOut, can.Itemised, can.Searched
):
    """One agent runs each node of a supply network (arXiv:2410.18631).

    Observation: f32[6 + longest lead time]: stock, backlog, goods on order, the last demand, the
        last order and the goods due in each coming period, each as 2x/capacity - 1; then a clock.
    Action: f32[2] in [-1, 1], which spans 0 to the capacity: a reorder point s and an order-up-to
        level S. Larger values are clipped; one that is not a number is flagged and played as -1.
    Reward: the team's profit over the number of nodes. The score is the episode's profit.
    Ending: terminated after the network's horizon.
    Draws: `demand`, int[retailers], and `late`, bool[links], at each step.

    `model=reference` differs in all of these but the action and the ending.

    Example:
        >>> Inventory(network="seasonal").seat_names()[0]
        'plant'
    """

    network: int | str = dataclasses.field(
        default=6,
        compare=False,
        metadata={
            "meaning": "6, 12, 18 or 24; `depot` or `seasonal`; or a YAML file",
            "path": True,
        },
    )
    model: str = setting(
        "corrected",
        "the rules; reference replays the original program, faults included",
        choices=("corrected", "reference"),
    )
    target: int = setting(
        0,
        "the stock that costs nothing to hold",
        low=0,
        high=100,
        applies=one_of("model", "reference"),
    )
    held_out: bool = setting(
        False,
        "draw from the rows of a history that training never sees",
        applies=Condition("a sales history with a holdout", lambda game: game.supply.holds_out),
    )
    net_of_demand: bool = setting(
        False, "a training aid: rewards leave out the margin that the period's demand could earn"
    )
    # Games are equal if their networks are, wherever those were read from.
    source: sources.Source = dataclasses.field(init=False, repr=False)
    selecting: bool = dataclasses.field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        check_settings(self)
        object.__setattr__(self, "source", sources.find(self.network))
        object.__setattr__(self, "network", self.source.name)
        if self.model == "reference" and not isinstance(self.network, int):
            raise UserError("model=reference plays only the built-in networks: 6, 12, 18 or 24.")
        if self.target and self.model != "reference":
            raise UserError("target belongs to model=reference.")

    def __repr__(self) -> str:
        name = f"<{self.num_agents} nodes>" if self.source.inline else self.network
        return (
            f"Inventory(network={name!r}, model={self.model!r}, target={self.target}, "
            f"held_out={self.held_out}, net_of_demand={self.net_of_demand})"
        )

    @functools.cached_property
    def rules(self) -> Any:
        """The rules of the chosen model on this network."""
        if self.model == "reference":
            return Reference(int(self.network), self.target)
        return Corrected(self.source.network)

    @property
    def supply(self) -> Network:
        """The supply network, with its nodes and links."""
        return self.rules.network

    @property
    def num_agents(self) -> int:
        return self.rules.nodes

    @property
    def observation_spec(self) -> Box:
        return Box((self.rules.features,), -1.0, self.rules.largest_feature)

    @property
    def action_spec(self) -> Box:
        return Box((2,), -1.0, 1.0)

    @property
    def max_steps(self) -> int:
        return self.supply.horizon

    def standard(self) -> Self:
        """Return the game that gives the score, which uses the held-out rows if there are any."""
        held_out = self.held_out or self.supply.holds_out
        return self._with(held_out=held_out and not self.selecting, net_of_demand=False)

    def for_selection(self) -> Self:
        if not self.supply.holds_out:
            return self.standard()
        return self._with(selecting=True).standard()

    def joint_reward(self, outcome: Outcome) -> Array:
        return outcome.reward[-1] * self.num_agents  # In both models, that is the whole team's.

    def reset(self, key: Array) -> State:
        return self.rules.reset(self.supply.sampler.start(key, self.held_out))

    def reset_with(self, draws: Draws) -> State:
        check_draws(draws, ())
        return self.reset(jax.random.key(0))

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Play one period. The same key gives the same demand and delays, whatever is played."""
        sampler, chances = self.supply.sampler, self.rules.late_chances
        words = jax.random.bits(key, (sampler.words + int(np.sum(chances > 0)),), jnp.uint32)
        demand = sampler.draw(words[: sampler.words], state.start + state.time, self.held_out)
        own = np.where(chances > 0, sampler.words + np.cumsum(chances > 0) - 1, -1)
        late = pick(words, own) < (chances * 2**32).astype(np.uint32)
        return self.step_with({"demand": demand, "late": late}, state, actions)

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        check_draws(draws, (), ("demand", "late"))
        retailers, routes = self.supply.retailers.shape, self.rules.late_chances.shape
        demand = shaped("demand", draws.get("demand", ()), jnp.int32, retailers)
        late = shaped("late", draws.get("late", np.zeros(routes)), bool, routes)
        actions = shaped("actions", actions, jnp.float32, (self.num_agents, 2))
        missing, over = jnp.isnan(actions), state.time >= self.max_steps
        moved = self.rules.step(state, jnp.where(missing, -1, actions.clip(-1, 1)), demand, late)
        reached, profit = select(over, state, moved), jnp.where(over, 0, moved.last.profit)
        reward = self.rules.rewards(profit)
        if self.net_of_demand:
            # No action changes demand, so this changes no ranking of policies. It is most of the
            # noise in a return.
            margin = jnp.sum(np.float32(margins(self.supply)) * demand) / self.num_agents
            reward -= jnp.where(over, 0, margin)
        return reached, Outcome(
            reward=reward,
            terminated=reached.time >= self.max_steps,
            truncated=jnp.bool_(False),
            team_reward=jnp.sum(profit),
            illegal=jnp.any(missing, axis=1) & ~over,
        )

    def observe(self, state: State, view: str | None = None) -> Array:
        self.view_spec(view)
        return self.rules.observe(state)

    def acting(self, state: State) -> Array:
        return jnp.full(self.num_agents, state.time < self.max_steps)

    def metrics(self, state: State) -> dict[str, Array]:
        """Return the profit, and the share of customer demand that was met at once."""
        profit, demand, filled = state.totals
        return {"score": profit, "fill_rate": jnp.where(demand > 0, filled / demand.clip(1), 1)}

    def render(self, state: State) -> str:
        items, names = jax.device_get(self.items(state)), self.seat_names()
        width = max(map(len, names))
        lines = [
            f"period {state.time}/{self.max_steps} | profit {state.totals.profit:g}",
            " " * width + "".join(f"{item:>10}" for item in items),
        ]
        for node, name in enumerate(names):
            lines.append(f"{name:{width}}" + "".join(f"{x[node]:10g}" for x in items.values()))
        return "\n".join(lines)

    def actions_for(self, levels: ArrayLike) -> Array:
        """Return the f32[..., nodes, 2] actions that stand for whole levels (s, S)."""
        return as_actions(levels, self.supply.of_nodes("capacity"))

    def edges(self) -> np.ndarray:
        ends = np.stack([self.supply.of_links(end) for end in ("supplier", "receiver")], axis=1)
        return ends[ends[:, 0] != OUTSIDE]

    def calibration(self) -> Calibration:
        return calibration(self.supply, self.model == "reference")

    def self_contained(self) -> Self:
        return self._with(source=self.source.self_contained())

    def with_data(self, folder: Path) -> Self | None:
        source = sources.with_sales(self.source.network, folder)
        return self._with(source=source) if source else None

    def file_copies(self) -> tuple[dict[str, Path], dict[Path, bytes]]:
        return ({"network": sources.COPY}, self.source.files) if self.source.files else ({}, {})

    def seat_names(self) -> list[str]:
        return [node.name for node in self.supply.nodes]

    def items(self, state: State) -> dict[str, Array]:
        held = {"stock": state.on_hand, "backlog": state.backlog, "on_order": state.on_order}
        return {name: jnp.float32(x) for name, x in (held | state.last._asdict()).items()}

    def item_summary(self, totals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        asked = totals["demand"]
        filled = np.divide(totals["filled"], asked, out=np.ones_like(asked), where=asked > 0)
        means = {f"mean_{x}": totals[x] / self.max_steps for x in ("stock", "backlog", "order")}
        return {"profit": totals["profit"], "fill_rate": filled, **means}

    def plotted_items(self) -> tuple[str, ...]:
        return "stock", "order", "backlog"

    def search(self, key: Array, rounds: int) -> can.Fixed:
        levels = search.best_levels(self._with(held_out=False), key, rounds)
        columns = {"s": levels[:, 0].tolist(), "S": levels[:, 1].tolist()}
        return can.Fixed(np.asarray(self.actions_for(levels)), columns)

    def _with(self, **options: Any) -> Self:
        """Return a copy with other options, without reading the network again."""
        changed = object.__new__(type(self))
        kept = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        vars(changed).update(kept | options, network=options.get("source", self.source).name)
        return changed
