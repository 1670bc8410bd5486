"""The `reference` model: the program of arXiv:2410.18631, faults and all. Keep it frozen.

It loses goods, invents goods and pays the team for moving them, and serves only to compare with
published figures.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import Box

from .accounting import Period, Totals, order
from .built_in import CHILDREN, built_in
from .groups import pick

_CAPACITY, _SLOTS = 100, 5


class ReferenceState(NamedTuple):
    """A ReferenceState holds the original program's state between two periods."""

    on_hand: Array  # int32[nodes]
    backlog: Array  # int32[nodes]
    on_order: Array  # int32[nodes]
    postponed: Array  # int32[nodes], late goods
    ledger: Array  # int32[nodes, most children], debts; they drift from the backlog, even below 0
    pipeline: Array  # int32[nodes, slots]
    shipped: Array  # int32[nodes], in the last period
    last: Period
    totals: Totals
    time: Array  # int32[]
    start: Array  # int32[0]: it has no history


class Reference:
    """These are the original's rules. They charge holding on the distance from `target`."""

    def __init__(self, nodes: int, target: int) -> None:
        self.network, self.nodes, self._target = built_in(nodes, _CAPACITY), nodes, target
        self.late_chances = np.zeros(nodes)
        self.observation_spec = Box((10,), -1.0, 1.0)
        family = CHILDREN[nodes]
        self._children = np.full((nodes, max(map(len, family.values()))), -1)
        for parent, children in family.items():
            self._children[parent, : len(children)] = children
        self._count = np.sum(self._children >= 0, axis=1)
        self._most_backlog = (_CAPACITY * np.maximum(self._count, 1)).astype(np.int32)
        # Where each node first stands among the children: only its first parent's goods arrive.
        self._first = np.array([np.argmax(self._children == node) for node in range(nodes)])
        self._customers = np.where(self._count == 0, np.cumsum(self._count == 0) - 1, -1)
        self._lead_times = np.zeros(nodes, int)
        self._lead_times[self.network.of_links("receiver")] = self.network.of_links("lead_time")

    def reset(self, start: Array) -> ReferenceState:
        """Return the state in which every node's stock is at its capacity."""
        none = jnp.zeros(self.nodes, jnp.int32)
        return ReferenceState(
            on_hand=none + _CAPACITY,
            backlog=none,
            on_order=none,
            postponed=none,
            ledger=jnp.zeros(self._children.shape, jnp.int32),
            pipeline=jnp.zeros((self.nodes, _SLOTS), jnp.int32),
            shipped=none,
            last=Period.before_first(self.nodes),
            totals=Totals.before_first(),
            time=jnp.int32(0),
            start=start,
        )

    def step(
        self, state: ReferenceState, actions: Array, demand: Array, late: Array
    ) -> ReferenceState:
        """Play one period, with int32[retailers] `demand` and bool[nodes] `late`."""
        network, retail = self.network, self._count == 0
        ordered = order(actions, state.on_hand, _CAPACITY, _CAPACITY)
        asked = pick(ordered, self._children)
        demand = pick(jnp.minimum(demand, _CAPACITY), self._customers) + jnp.sum(asked, axis=1)

        due = state.pipeline[:, 0] + state.postponed
        arrived = jnp.where(late & (state.time < network.horizon - 1), 0, due)
        shipped = jnp.minimum(state.backlog + demand, state.on_hand + arrived)
        parts, ledger = _divide(shipped, demand, state.backlog, asked, state.ledger)
        parts = jnp.where(self._count[:, None] == 1, shipped[:, None], parts)
        sent = jnp.where(np.arange(self.nodes) == 0, ordered, parts.ravel()[self._first])
        pipeline = jnp.pad(state.pipeline[:, 1:], ((0, 0), (0, 1)))
        pipeline += jnp.where(np.arange(_SLOTS) == self._lead_times[:, None] - 1, sent[:, None], 0)

        backlog = jnp.minimum(state.backlog + demand - shipped, self._most_backlog)
        stock = jnp.minimum(state.on_hand + arrived - shipped, _CAPACITY)
        profit = (
            network.of_nodes("price", np.float32) * shipped
            - network.of_nodes("unit_cost", np.float32) * ordered
            - network.of_nodes("holding_cost", np.float32) * jnp.abs(stock - self._target)
            - network.of_nodes("backlog_cost", np.float32) * backlog
        )
        filled = jnp.maximum(shipped - state.backlog, 0)
        return ReferenceState(
            on_hand=stock,
            backlog=backlog,
            on_order=jnp.clip(state.on_order + ordered - arrived, 0, _CAPACITY),
            postponed=due - arrived,
            ledger=jnp.where(self._count[:, None] > 1, ledger, 0),
            pipeline=pipeline,
            shipped=shipped,
            last=Period(ordered, arrived, demand, filled, profit),
            totals=state.totals.plus(profit, demand * retail, filled * retail),
            time=state.time + 1,
            start=state.start,
        )

    def rewards(self, profit: Array) -> Array:
        """Return a cumulative sum over the nodes, so only the last agent sees the whole profit."""
        return jnp.sum(jnp.where(np.tri(self.nodes, dtype=bool), profit, 0), axis=1) / self.nodes

    def observe(self, state: ReferenceState) -> Array:
        """Return f32[nodes, 10] observations. Entry 3 is 0, and the last five repeat one slot."""
        due = jnp.minimum(state.pipeline[:, 0], 2 * _CAPACITY) / (2 * _CAPACITY)
        shares = (
            state.on_hand / _CAPACITY,
            state.backlog / self._most_backlog,
            state.on_order / _CAPACITY,
            jnp.full(self.nodes, 0.5),
            state.last.order / _CAPACITY,
        )
        return 2 * jnp.stack([*shares, *[due] * _SLOTS], axis=1) - 1


def deal(amounts: Array, wishes: Array) -> Array:
    """Return int32[..., children] shares, dealt a unit at a time in rounds that always finish."""
    wishes, count = jnp.maximum(wishes, 0), wishes.shape[-1]
    # The j smallest wishes, summed. There are three children at most, and a sort is slow.
    total = jnp.sum(wishes, axis=-1)
    smallest = [0 * total, jnp.min(wishes, axis=-1), total - jnp.max(wishes, axis=-1)][:count]
    rounds = jnp.zeros_like(amounts)
    for j, served in enumerate(smallest):
        rounds = jnp.maximum(rounds, -((served - amounts) // (count - j)))
    return jnp.minimum(wishes, rounds[..., None])


def _divide(
    shipped: Array, demand: Array, backlog: Array, asked: Array, ledger: Array
) -> tuple[Array, Array]:
    """Return what each child is sent, and the new debts to the children."""
    old = deal(jnp.minimum(shipped, jnp.sum(ledger, axis=1)), ledger)
    rest = shipped - jnp.sum(old, axis=1)
    covered, clear = (shipped >= demand)[:, None], (backlog == 0)[:, None]
    parts = jnp.where(
        covered,
        jnp.where(clear, asked, old + deal(rest, asked)),
        jnp.where(clear, deal(shipped, asked + ledger), old),
    )
    in_debt = jnp.where(covered, jnp.where(rest[:, None] > 0, asked - parts, -old), asked - 2 * old)
    return parts, ledger + jnp.where(clear, asked - parts, in_debt)
