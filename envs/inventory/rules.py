"""The `corrected` model: goods are conserved, and only customers pay."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import Box

from . import observations
from .accounting import Period, in_packs, order
from .flows import unit_values
from .groups import Groups, pick
from .network import OUTSIDE, Network
from .observations import LARGEST_FEATURE
from .state import State, opening_state


class Corrected:
    """These are the rules of the `corrected` model on one network, with one of the two endings."""

    def __init__(self, network: Network, continuing: bool) -> None:
        self.network, self.nodes, self._continuing = network, len(network.nodes), continuing
        self.late_chances = network.of_links("late_prob", float)
        self.observation_spec = Box((6 + network.slots,), -1.0, LARGEST_FEATURE)
        if continuing:
            shape = observations.full_scale(network).shape[1:]
            self.observation_spec = Box(shape, -LARGEST_FEATURE, LARGEST_FEATURE)
        self._incoming = Groups(network.of_links("receiver"), self.nodes)
        self._outgoing = Groups(network.of_links("supplier"), self.nodes)
        self._customers = np.full(self.nodes, -1)
        self._customers[network.retailers] = np.arange(len(network.retailers))

    def reset(self, start: Array) -> State:
        """Return the opening state, whose forecasts are the mean demands."""
        means = np.array([demand.moments()[0] for demand in self.network.demands])
        return opening_state(self.network, start, means)

    def orders(self, state: State, actions: Array) -> tuple[Array, Array]:
        """Return the int32[nodes] and int32[links] orders that f32[nodes, 2] `actions` place."""
        network, incoming = self.network, self._incoming
        capacity, largest = network.of_nodes("capacity"), network.of_nodes("max_order")
        ordered = order(actions, state.position, capacity, largest)
        least, pack = network.of_nodes("min_order"), network.of_nodes("pack_size")
        if max(least.max(), pack.max()) == 1:  # Dividing integers is slow.
            return ordered, incoming.split(ordered, network.of_links("share"))
        packs = in_packs(ordered, jnp.minimum(largest, capacity - state.position), least, pack)
        return packs * pack, incoming.split(packs, network.of_links("share")) * incoming.each(pack)

    def step(self, state: State, actions: Array, demand: Array, late: Array) -> State:
        """Play one period, with int32[retailers] `demand` and bool[links] `late`."""
        network, incoming, outgoing = self.network, self._incoming, self._outgoing
        ordered, new = self.orders(state, actions)
        forecast = state.forecast.after(demand)

        arrived = incoming.total(jnp.where(late, 0, state.pipeline[:, 0]))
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

        pipeline = self._moved(state.pipeline, shipped, late)
        profit = self._profit(ordered, new, sold, stock, waiting)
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
            forecast=forecast,
            settled_profit=state.settled_profit + (state.time >= network.warm_up) * jnp.sum(profit),
        )

    def rewards(self, profit: Array) -> Array:
        """Return f32[nodes] rewards, each an equal share of the team's profit."""
        return jnp.full(self.nodes, jnp.mean(profit))

    def observe(self, state: State) -> Array:
        """Return every node's observation, as f32[nodes, features]."""
        view = observations.with_forecasts if self._continuing else observations.with_clock
        return view(self.network, state)

    def _moved(self, pipeline: Array, shipped: Array, late: Array) -> Array:
        """Return the pipeline a period later: late goods stay in front, and new ones join it."""
        slots, lead_time = np.arange(self.network.slots), self.network.of_links("lead_time")
        return (
            jnp.pad(pipeline[:, 1:], ((0, 0), (0, 1)))
            + jnp.where(late[:, None] & (slots == 0), pipeline[:, :1], 0)
            + jnp.where(slots == lead_time[:, None] - 1, shipped[:, None], 0)
        )

    def _profit(self, ordered: Array, new: Array, sold: Array, stock: Array, unmet: Array) -> Array:
        """Return the f32[nodes] profit of a period.

        A season pays for goods when it orders them. A business that goes on counts their cost when
        it sells them, so emptying the chain by buying less than it sells saves none of that cost.
        """
        network = self.network
        price, per_unit = network.of_nodes("price", float), network.of_nodes("unit_cost", float)
        on_links = network.of_links("unit_cost", float)
        if self._continuing:
            # An order then costs only what its supplier is dearer than the mean of the suppliers.
            value, by_link = unit_values(network)
            price, per_unit = price - value, 0 * per_unit
            on_links = by_link - value[network.of_links("receiver")]
        profit = np.float32(price) * sold
        for rates, amounts in (
            (per_unit, ordered),
            (network.of_nodes("holding_cost", float), stock),
            (network.of_nodes("backlog_cost", float), unmet),
            (network.of_nodes("fixed_cost", float), ordered > 0),
        ):
            if rates.any():
                profit -= np.float32(rates) * amounts
        for rates, amounts in ((on_links, new), (network.of_links("fixed_cost", float), new > 0)):
            if rates.any():
                profit -= self._incoming.total(np.float32(rates) * amounts)
        return profit
