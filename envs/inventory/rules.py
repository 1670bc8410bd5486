"""The `corrected` model: goods are conserved, and only customers pay."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from .accounting import Period, Totals, order
from .groups import Groups, pick
from .network import OUTSIDE, Network

LARGEST_FEATURE = 3.0


class State(NamedTuple):
    """A State holds a supply network between two periods."""

    on_hand: Array  # int32[nodes]
    backlog: Array  # int32[nodes], owed to customers and to other nodes
    on_order: Array  # int32[nodes], owed by suppliers or in transit
    waiting: Array  # int32[nodes], the customers' part of the backlog
    due: Array  # int32[nodes, slots], `pipeline` by receiver; kept, since observing it is slow
    owed: Array  # int32[links]
    pipeline: Array  # int32[links, slots]; slot 0 is due in the coming period
    shipped: Array  # int32[links], in the last period
    last: Period
    totals: Totals
    time: Array  # int32[], periods played
    start: Array  # int32[histories], the row of each window's first period


class Corrected:
    """These are the rules of the `corrected` model on one network."""

    def __init__(self, network: Network) -> None:
        self.network, self.nodes = network, len(network.nodes)
        self.late_chances = network.of_links("late_prob", float)
        self.features, self.largest_feature = 6 + network.slots, LARGEST_FEATURE
        self._incoming = Groups(network.of_links("receiver"), self.nodes)
        self._outgoing = Groups(network.of_links("supplier"), self.nodes)
        self._customers = np.full(self.nodes, -1)
        self._customers[network.retailers] = np.arange(len(network.retailers))

    def reset(self, start: Array) -> State:
        """Return the state with each node's opening stock, and no orders or debts."""
        network = self.network
        none, no_links = jnp.zeros(self.nodes, jnp.int32), jnp.zeros(len(network.links), jnp.int32)
        return State(
            on_hand=jnp.asarray(network.of_nodes("initial")),
            backlog=none,
            on_order=none,
            waiting=none,
            due=jnp.zeros((self.nodes, network.slots), jnp.int32),
            owed=no_links,
            pipeline=jnp.zeros((len(network.links), network.slots), jnp.int32),
            shipped=no_links,
            last=Period.before_first(self.nodes),
            totals=Totals.before_first(),
            time=jnp.int32(0),
            start=start,
        )

    def step(self, state: State, actions: Array, demand: Array, late: Array) -> State:
        """Play one period, with int32[retailers] `demand` and bool[links] `late`."""
        network, incoming, outgoing = self.network, self._incoming, self._outgoing
        position = state.on_hand + state.on_order - state.backlog
        limits = network.of_nodes("capacity"), network.of_nodes("max_order")
        ordered = order(actions, position, *limits)
        new = incoming.split(ordered, network.of_links("share"))

        due = state.pipeline[:, 0]
        arrived = incoming.total(jnp.where(late, 0, due))
        stock = state.on_hand + arrived

        # Customers are served first, then old debts, then new orders.
        demand = pick(demand, self._customers)
        sold = jnp.minimum(stock, state.waiting + demand)
        waiting, stock = state.waiting + demand - sold, stock - sold
        debts, asked = state.backlog - state.waiting, outgoing.total(new)
        repaid = jnp.minimum(stock, debts)
        passed_on = jnp.minimum(stock - repaid, asked)
        stock -= repaid + passed_on
        shipped = outgoing.split(repaid, state.owed) + outgoing.split(passed_on, new)
        shipped = jnp.where(network.of_links("supplier") == OUTSIDE, new, shipped)

        slots = np.arange(network.slots)
        pipeline = (
            jnp.pad(state.pipeline[:, 1:], ((0, 0), (0, 1)))
            + jnp.where(late[:, None] & (slots == 0), due[:, None], 0)
            + jnp.where(slots == network.of_links("lead_time")[:, None] - 1, shipped[:, None], 0)
        )
        profit = (
            network.of_nodes("price", np.float32) * sold
            - network.of_nodes("unit_cost", np.float32) * ordered
            - network.of_nodes("holding_cost", np.float32) * stock
            - network.of_nodes("backlog_cost", np.float32) * waiting
        )
        served = jnp.maximum(sold - state.waiting, 0)
        waiting = jnp.where(network.of_nodes("unmet", str) == "lost", 0, waiting)
        return State(
            on_hand=stock,
            backlog=waiting + debts + asked - repaid - passed_on,
            on_order=state.on_order + ordered - arrived,
            waiting=waiting,
            due=incoming.total(pipeline),
            owed=state.owed + new - shipped,
            pipeline=pipeline,
            shipped=shipped,
            last=Period(ordered, arrived, demand + asked, served + passed_on, profit),
            totals=state.totals.plus(profit, demand, served),
            time=state.time + 1,
            start=state.start,
        )

    def rewards(self, profit: Array) -> Array:
        """Return f32[nodes] rewards, each an equal share of the team's profit."""
        return jnp.full(self.nodes, jnp.mean(profit))

    def observe(self, state: State) -> Array:
        """Return every node's observation, as f32[nodes, 6 + slots]."""
        own = state.on_hand, state.backlog, state.on_order, state.last.demand, state.last.order
        goods = jnp.pad(state.due, ((0, 0), (len(own), 1)))
        for column, values in [*enumerate(own), (self.features - 1, state.time[None])]:
            goods = jnp.where(np.arange(self.features) == column, values[:, None], goods)
        whole = np.tile(self.network.of_nodes("capacity", np.float32)[:, None], self.features)
        whole[:, -1] = self.network.horizon
        return jnp.minimum(goods * (2 / whole) - 1, LARGEST_FEATURE)
