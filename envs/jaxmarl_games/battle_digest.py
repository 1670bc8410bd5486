"""A digest of SMAX's list of units, with a row for each enemy and the allies in order of distance.

The list gives offsets in units of the viewer's sight, health as a share, and a target as a number.
A network would have to learn from those who is in range, who is nearly dead, and who aims at whom.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_LENGTH, _HEALTH = 5.0, 100.0  # a typical range and a typical health, which become 1


class _Units(NamedTuple):
    """This is what a viewer sees of some units. All entries are 0 for one that it cannot see."""

    seen: Array  # bool[units]
    distance: Array  # f32[units], on the map
    health: Array  # f32[units], in points
    reach: Array  # f32[units], the range of its weapon
    action: Array  # int32[units], its last attack, or 0
    features: Array  # f32[units, features]


def digest(game: Any, obs: Array, seat: ArrayLike) -> tuple[Array, Array]:
    """Return f32[enemies, features] and the f32[features] rest, from one ally's observation alone.

    `game` is JaxMARL's object, whose tables give each type's health, sight and range. A row begins
    with what `_read` says of a unit, and ends with the eight entries of `judged`.
    """
    allies, size = game.num_allies, len(game.unit_features)
    listed, own = jnp.split(obs, [obs.size - len(game.own_features)])
    listed, kind = listed.reshape(-1, size), own[4:]
    sight, reach = _of(game.unit_type_sight_ranges, kind), _of(game.unit_type_attack_ranges, kind)
    friends = _read(game, listed[: allies - 1], sight, game.num_ally_actions)
    foes = _read(game, listed[allies - 1 :], sight, game.num_enemy_actions)

    attacks = np.array(attack_actions(game))
    aimed_at = (friends.action == attacks).sum(axis=1)
    # An enemy numbers its targets from the last ally to the first.
    aims_at_viewer = foes.action == game.num_movement_actions + allies - 1 - seat
    in_range = foes.seen & (foes.distance < reach)
    judged = [
        in_range,
        foes.distance < foes.reach,
        *(jnp.tanh(foes.distance - x) for x in (reach, foes.reach)),
        _is_least(foes.distance, foes.seen),
        _is_least(foes.health, in_range),
        aimed_at / 2,
        aims_at_viewer,
    ]
    rows = jnp.concatenate([foes.features, jnp.stack(judged, 1) * foes.seen[:, None]], axis=1)

    place = own[1:3] * np.array([game.map_width, game.map_height])
    to_walls = jnp.concatenate([place, np.array([game.map_width, game.map_height]) - place])
    rest = [
        own.at[1:3].set(4 * own[1:3] - 2),
        own[0] * _of(game.unit_type_health, kind) / _HEALTH,
        own[3] > 0,
        jnp.maximum(1 - to_walls / _LENGTH, 0),
        friends.features[_nearest_first(friends)],
    ]
    return rows, jnp.concatenate([jnp.ravel(x).astype(jnp.float32) for x in rest])


def attack_actions(game: Any) -> tuple[tuple[int], ...]:
    """Return for each enemy the action by which an ally attacks it."""
    return tuple((game.num_movement_actions + enemy,) for enemy in range(game.num_enemies))


def _read(game: Any, listed: Array, sight: Array, actions: int) -> _Units:
    """Decode the [units, features] of units that have so many actions."""
    share, offset, move, target, cooldown, kind = jnp.split(listed, [1, 3, 5, 6, 7], axis=1)
    x, y = offset[:, 0] * sight, offset[:, 1] * sight
    seen, distance = share[:, 0] > 0, jnp.sqrt(x * x + y * y)
    health = share[:, 0] * _of(game.unit_type_health, kind)
    action = jnp.round(target[:, 0] * (actions - 1)).astype(jnp.int32)
    derived = [seen, health / _HEALTH, x / _LENGTH, y / _LENGTH, distance / _LENGTH, action > 0]
    features = jnp.concatenate([jnp.stack(derived, axis=1), share, move, cooldown, kind], axis=1)
    reach = _of(game.unit_type_attack_ranges, kind)
    return _Units(seen, distance, health, reach, action, features)


def _of(table: ArrayLike, kind: Array) -> Array:
    """Return the entries of `table` for [..., types] one-hot types, and 0 where there is none."""
    return sum((x * kind[..., i] for i, x in enumerate(np.asarray(table))), jnp.float32(0))


def _is_least(values: Array, among: Array) -> Array:
    return among & (values == jnp.min(jnp.where(among, values, jnp.inf)))


def _nearest_first(units: _Units) -> Array:
    """Return the order of the units by distance, with unseen ones last. A sort would be slower."""
    index, distance = np.arange(len(units.seen)), jnp.where(units.seen, units.distance, jnp.inf)
    tied = (distance == distance[:, None]) & (index < index[:, None])
    rank = ((distance < distance[:, None]) | tied).sum(axis=1)
    return ((rank == index[:, None]) * index).sum(axis=1)
