"""The state of the `corrected` model: at the start of an episode, or as a business finds it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env import shaped

from .accounting import Period, Totals
from .forecast import Forecast
from .groups import Groups
from .network import Network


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
    forecast: Forecast
    settled_profit: Array  # f32[], the part of the profit that came after the warm-up

    @property
    def position(self) -> Array:
        """Each node's stock, plus what it has on order, minus what it owes, as int32[nodes]."""
        return self.on_hand + self.on_order - self.backlog


def opening_state(network: Network, start: Array, expected: ArrayLike) -> State:
    """Return each node's opening stock, no orders or debts, and float[retailers] as forecast."""
    nodes, links = len(network.nodes), len(network.links)
    none, no_links = jnp.zeros(nodes, jnp.int32), jnp.zeros(links, jnp.int32)
    return State(
        on_hand=jnp.asarray(network.of_nodes("initial")),
        backlog=none,
        on_order=none,
        waiting=none,
        due=jnp.zeros((nodes, network.slots), jnp.int32),
        owed=no_links,
        pipeline=jnp.zeros((links, network.slots), jnp.int32),
        shipped=no_links,
        last=Period.before_first(nodes),
        totals=Totals.before_first(),
        time=jnp.int32(0),
        start=start,
        forecast=Forecast.before_first(expected),
        settled_profit=jnp.float32(0),
    )


def state_from(
    network: Network,
    *,
    stock: ArrayLike,
    waiting: ArrayLike,
    owed: ArrayLike,
    pipeline: ArrayLike,
    sales: ArrayLike,
    last_orders: ArrayLike | None = None,
    period: int = 0,
) -> State:
    """Return the state of a running business. It needs none of the network's sales history.

    Args:
        network: the supply network.
        stock: int[nodes], on hand.
        waiting: int[nodes], owed to customers.
        owed: int[links], ordered but not yet shipped.
        pipeline: int[links, slots], in transit. Slot 0 arrives in the coming period.
        sales: int[periods, retailers], the customers' demand in at least one period, oldest first.
        last_orders: int[links], those of the last period. Only `ending=season` observes them.
        period: the periods played. Only `ending=season` observes it.
    """
    nodes, links, retailers = len(network.nodes), len(network.links), network.retailers
    stock = shaped("stock", stock, jnp.int32, (nodes,))
    waiting = shaped("waiting", waiting, jnp.int32, (nodes,))
    owed = shaped("owed", owed, jnp.int32, (links,))
    pipeline = shaped("pipeline", pipeline, jnp.int32, (links, network.slots))
    sales = shaped("sales", sales, jnp.int32, (max(np.shape(sales)[0], 1), len(retailers)))
    ordered = np.zeros(links) if last_orders is None else last_orders
    ordered = shaped("last_orders", ordered, jnp.int32, (links,))

    incoming, outgoing = (Groups(network.of_links(end), nodes) for end in ("receiver", "supplier"))
    opening = opening_state(network, jnp.zeros(len(network.sampler.sources), jnp.int32), sales[0])
    forecast, _ = jax.lax.scan(lambda so_far, x: (so_far.after(x), None), opening.forecast, sales)
    asked = outgoing.total(ordered).at[retailers].add(sales[-1])
    return opening._replace(
        on_hand=stock,
        backlog=waiting + outgoing.total(owed),
        on_order=incoming.total(owed + jnp.sum(pipeline, axis=1)),
        waiting=waiting,
        due=incoming.total(pipeline),
        owed=owed,
        pipeline=pipeline,
        last=opening.last._replace(order=incoming.total(ordered), demand=asked),
        time=jnp.int32(period),
        forecast=forecast,
    )
