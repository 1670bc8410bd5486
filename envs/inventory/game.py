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

from . import calibration, observations, search
from .accounting import as_actions
from .files import sources
from .flows import margins
from .groups import pick
from .network import MAX_HORIZON, OUTSIDE, Network
from .observations import PLAN, PLAN_FEATURES
from .reference import Reference
from .rules import Corrected
from .state import State


@dataclasses.dataclass(frozen=True)
class Inventory(
    Env[State], can.Graph, can.Calibrated, can.ReadsFiles, can.HeldOut, can.Itemised, can.Searched
):
    """One agent runs each node of a supply network (arXiv:2410.18631).

    Observation: f32[10 + longest lead time]: stock, backlog and goods on order; the position of
        the node, of all nodes downstream, and of both; four forecasts of the demand of the
        customers that it serves; and the goods due in each coming period. There is no clock.
    Action: f32[2] in [-1, 1], which spans 0 to the capacity: a reorder point s and an order-up-to
        level S. Larger values are clipped; one that is not a number is flagged and played as -1.
    Reward: the team's profit over the number of nodes. The score is the episode's profit, in which
        goods are paid for when they are sold.
    Ending: truncated after the network's horizon.
    Draws: `demand`, int[retailers], and `late`, bool[links], at each step.

    With `ending=season` the horizon terminates the game, goods are paid for when they are ordered,
    and the observation has a clock. `model=reference` shares only the action and that ending.

    Example:
        >>> Inventory(network="seasonal").seat_names()[0]
        'plant'
    """

    share_metrics = ("fill_rate",)

    network: int | str = dataclasses.field(
        default=6,
        compare=False,
        metadata={
            "meaning": "6, 12, 18 or 24; an example such as `depot` or `seasonal`; or a YAML file",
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
    ending: str = setting(
        "continuing",
        "whether the business goes on after the horizon, or its goods are then worth nothing",
        choices=("continuing", "season"),
        applies=one_of("model", "corrected"),
    )
    horizon: int = setting(
        0,
        "the periods in an episode; 0: those that the network gives",
        low=0,
        high=MAX_HORIZON,
        applies=one_of("model", "corrected"),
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
        if self.model == "reference":
            object.__setattr__(self, "ending", "season")
            if self.horizon:
                raise UserError("horizon belongs to model=corrected.")
        if self.horizon and not self.supply.lacks_sales:
            self.supply.sampler.check_windows()

    def __repr__(self) -> str:
        name = f"<{self.num_agents} nodes>" if self.source.inline else self.network
        return (
            f"Inventory(network={name!r}, model={self.model!r}, target={self.target}, "
            f"held_out={self.held_out}, net_of_demand={self.net_of_demand}, "
            f"ending={self.ending!r}, horizon={self.horizon})"
        )

    @functools.cached_property
    def rules(self) -> Any:
        """The rules of the chosen model on this network."""
        if self.model == "reference":
            return Reference(int(self.network), self.target)
        network = self.source.network
        if self.horizon:
            network = dataclasses.replace(network, horizon=self.horizon)
        return Corrected(network, self.continuing)

    @property
    def continuing(self) -> bool:
        """Whether the business goes on after the horizon."""
        return self.ending == "continuing"

    @property
    def objective(self) -> str:
        """The name of the metric by which baselines are searched, and policies are compared."""
        return "profit_per_period" if self.continuing else "score"

    @property
    def version(self) -> int:
        return 2 if self.continuing else 1

    @property
    def supply(self) -> Network:
        """The supply network, with its nodes and links."""
        return self.rules.network

    @property
    def num_agents(self) -> int:
        return self.rules.nodes

    @property
    def observation_spec(self) -> Box:
        return self.rules.observation_spec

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

    def independent_games(self) -> tuple[float, float] | None:
        return self.supply.sampler.independent_runs(self.max_steps, self.held_out)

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
            if self.continuing:  # A waiting customer pays later, which a discount must not punish.
                demand -= (reached.waiting - state.waiting)[self.supply.retailers]
            margin = jnp.sum(np.float32(margins(self.supply)) * demand) / self.num_agents
            reward -= jnp.where(over, 0, margin)
        ended = reached.time >= self.max_steps
        return reached, Outcome(
            reward=reward,
            terminated=ended & (not self.continuing),
            truncated=ended & self.continuing,
            team_reward=jnp.sum(profit),
            illegal=jnp.any(missing, axis=1) & ~over,
        )

    def observe(self, state: State, view: str | None = None) -> Array:
        self.view_spec(view)
        if view == PLAN:
            left = self.max_steps - (0 if self.continuing else state.time)
            return observations.plan(self.supply, state, left)
        return self.rules.observe(state)

    def view_spec(self, view: str | None = None) -> Box:
        """Return the spec of a view. The baselines read `plan`, whose entries are in units."""
        if view == PLAN and self.model == "corrected":
            return Box((PLAN_FEATURES,))
        return super().view_spec(view)

    def acting(self, state: State) -> Array:
        return jnp.full(self.num_agents, state.time < self.max_steps)

    def metrics(self, state: State) -> dict[str, Array]:
        """Return the profit, and the share of customer demand that was met at once.

        `corrected` adds the profit a period after the warm-up, and the stock on hand or in transit.
        """
        profit, demand, filled = state.totals
        found = {"score": profit, "fill_rate": jnp.where(demand > 0, filled / demand.clip(1), 1)}
        if self.model == "reference":
            return found
        settled = jnp.maximum(state.time - self.supply.warm_up, 1)
        return found | {
            "profit_per_period": state.settled_profit / settled,
            "closing_stock": jnp.float32(jnp.sum(state.on_hand) + jnp.sum(state.pipeline)),
        }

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
        if self.model == "reference":
            return calibration.of_reference(self.num_agents)
        return (calibration.of_continuing if self.continuing else calibration.of_season)(
            self.supply
        )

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
        """Return the best static (s, S) levels. The `baseline` command also tries other rules."""
        rule, _ = search.best_rule(self.for_selection(), "static", key, rounds, stops=False)
        actions = self.actions_for(np.column_stack([rule.point, rule.level]))
        return can.Fixed(np.asarray(actions), rule.columns())

    def _with(self, **options: Any) -> Self:
        """Return a copy with other options, without reading the network again."""
        changed = object.__new__(type(self))
        kept = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        vars(changed).update(kept | options, network=options.get("source", self.source).name)
        return changed
