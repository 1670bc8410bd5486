"""What each family of JaxMARL's games needs beyond the common wrapper.

JaxMARL is imported inside the methods, so that importing this module does not load it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import Drawn, FeatureGroups, Grouped
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.settings import setting

from . import battle_digest, drawing, kitchen_digest, options
from .game import (
    JaxMarlGame,
    Result,
    State,
    WithDigest,
    WithShapedReward,
    WithWorldState,
    printing_aside,
)

Play = Callable[[Any], Result]


class _Drawn(JaxMarlGame, Drawn):
    """JaxMARL has a renderer for the game, which `draw` calls with its object and its states."""

    draw: ClassVar[Callable[[Any, Sequence[Any]], Iterator[np.ndarray]]]

    def frames(self, states: Sequence[State]) -> Iterator[np.ndarray]:
        with printing_aside():
            yield from type(self).draw(self.game, [state.inner for state in states])

    def render(self, state: State) -> str:
        return self._summary(state)


class _Timed(JaxMarlGame):
    """Only its time limit ends the game, unless a user's subclass ends it earlier."""

    def _ended_by_rules(self, before: State, result: Result, play: Play) -> Array:
        return before.time + 1 < getattr(self.game, "max_steps", self._own_limit())


class Smax(WithWorldState, _Drawn):
    """A battle ends when a side is dead. It is won if that side is the enemy's alone."""

    draw = drawing.smax
    costly_reset = True
    share_metrics = ("won",)
    _SET_BY_MAP = (
        *("num_allies", "num_enemies"),
        *("smacv2_position_generation", "smacv2_unit_type_generation"),
    )

    @classmethod
    def more_defaults(cls) -> dict[str, Any]:
        from jaxmarl.environments.smax import SMAX

        return options.defaults_of(SMAX)

    @classmethod
    def own_fields(cls) -> list[tuple[str, Any, Any]]:
        meaning = "The map, such as 3m, 2s3z or smacv2_5_units; none: five marines a side"
        return [
            ("map", str | None, setting(None, meaning)),
            ("scenario", str | None, setting(None, "JaxMARL's name for the option map")),
        ]

    @classmethod
    def arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments({k: x for k, x in given.items() if k != "map"})
        return arguments | ({"scenario": _maps()[given["map"]]} if "map" in given else {})

    @property
    def cpu_options(self) -> dict[str, Any]:
        # XLA hands sums to YNNPACK too, where those over a few units take a quarter of a run.
        kept = (f"LIBRARY_FUSION_TYPE_INDIVIDUAL_{x}" for x in ("DOT", "CONVOLUTION"))
        return {"xla_cpu_experimental_ynn_fusion_type": ",".join(kept)}

    def metrics(self, state: State) -> dict[str, Array]:
        allies, enemies = self._standing(state.inner)
        return super().metrics(state) | {"won": (allies & ~enemies).astype(jnp.float32)}

    def _check_options(self) -> None:
        given = {name: x for name, x in vars(self).items() if x is not None}
        names = {_known("map", given[key], _maps()) for key in given.keys() & {"map", "scenario"}}
        if len(names) > 1:
            raise UserError("map and scenario are one option, and differ here. Set only map.")
        for name in names:
            object.__setattr__(self, "map", name)
            object.__setattr__(self, "scenario", None)
            for key in sorted(given.keys() & set(self._SET_BY_MAP)):
                raise UserError(f"map={name} decides {key}, so leave out one of the two.")
        if "attack_mode" in given:  # JaxMARL takes any other word for "closest".
            mode = _known("attack_mode", given["attack_mode"], ("closest", "random"))
            object.__setattr__(self, "attack_mode", mode)
        if any(name.startswith("unit_type_") for name in given):
            tables = {k: x for k, x in self.defaults.items() if k.startswith("unit_type_")}
            tables |= self.arguments({name: given[name] for name in tables.keys() & given})
            if len({np.size(table) for table in tables.values()}) > 1:
                sizes = ", ".join(f"{name} has {np.size(x)}" for name, x in tables.items())
                raise UserError(f"each unit type needs one entry in every list, but {sizes}.")

    def _ended_by_rules(self, before: State, result: Result, play: Play) -> Array:
        allies, enemies = self._standing(result.inner)
        early = before.time + 1 < self._own_limit()  # A user's subclass may have more rules.
        return early | ~(allies & enemies)

    def _standing(self, inner: Any) -> tuple[Array, Array]:
        """Return whether any ally is alive, and whether any enemy is."""
        alive, allies = drawing.battle(inner).unit_alive, self.game.num_allies
        return alive[:allies].any(), alive[allies:].any()


class SmaxTeam(WithDigest, Smax, Grouped):
    """The team plays the allies, against JaxMARL's enemy. The digest has a row for each enemy."""

    def feature_groups(self, view: str | None = None) -> FeatureGroups:
        if self.game.action_type != "discrete":
            raise UserError("SMAX's enemies are grouped with discrete actions only. Set net=mlp.")
        view = self.digest_view()
        obs = jax.ShapeDtypeStruct(self.observation_spec.shape, jnp.float32)
        rows, rest = jax.eval_shape(lambda x: self._rows_and_rest(x, 0), obs)
        attacks = battle_digest.attack_actions(self.game)
        return FeatureGroups(view, len(rows), rows.shape[1], rest.size, attacks)

    def _digest(self, obs: Array, seat: ArrayLike) -> Array:
        rows, rest = self._rows_and_rest(obs, seat)
        return jnp.concatenate([rows.ravel(), rest])

    def _rows_and_rest(self, obs: Array, seat: ArrayLike) -> tuple[Array, Array]:
        if self.game.observation_type != "unit_list":
            raise UserError(
                "SMAX's digest is made from its list of units, and this game has other "
                "observations. A policy for it is trained with net=mlp and digest=false."
            )
        return battle_digest.digest(self.game, obs, seat)


class _Kitchen(WithShapedReward, _Timed, _Drawn):
    """Both versions of Overcooked have named layouts, and count the soups that are delivered."""

    layouts_name: ClassVar[str]  # of the table in `jaxmarl.environments`
    costly_reset = True

    @classmethod
    def own_fields(cls) -> list[tuple[str, Any, Any]]:
        meaning = f"The kitchen: {', '.join(cls._layouts())}"
        return [("layout", str | None, setting("cramped_room", meaning))]

    @classmethod
    def arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments({k: x for k, x in given.items() if k != "layout"})
        if "layout" in given:
            arguments["layout"] = cls._layouts()[given["layout"]]
        return arguments

    def metrics(self, state: State) -> dict[str, Array]:
        return super().metrics(state) | {"soups": state.extras["soups"]}

    @classmethod
    def _layouts(cls) -> Mapping[str, Any]:
        from jaxmarl import environments

        return getattr(environments, cls.layouts_name)

    def _check_options(self) -> None:
        if "layout" in (given := vars(self)):  # A wrapped object has no such option.
            name = _known("layout", given["layout"] or "cramped_room", self._layouts())
            object.__setattr__(self, "layout", name)

    def _own_limit(self) -> int:
        return int(self.game.max_steps)

    def _first(self, obs: dict[str, Any]) -> dict[str, Array]:
        return super()._first(obs) | {"soups": jnp.float32(0)}

    def _kept(self, before: State, result: Result) -> dict[str, Array]:
        soups = before.extras["soups"] + self._delivered(before.inner, result)
        return super()._kept(before, result) | {"soups": soups}

    def _delivered(self, before: Any, result: Result) -> Array:
        """Return the number of soups that a step has delivered as they were ordered."""
        raise NotImplementedError


class Overcooked(WithDigest, _Kitchen):
    """In the first Overcooked, a delivery is the only reward."""

    draw = drawing.overcooked
    layouts_name = "overcooked_layouts"

    def _delivered(self, before: Any, result: Result) -> Array:
        from jaxmarl.environments.overcooked.overcooked import DELIVERY_REWARD

        return jnp.round(result.rewards[self.game.agents[0]] / DELIVERY_REWARD)

    def _digest(self, obs: Array, seat: ArrayLike) -> Array:
        shape = self.game.height, self.game.width, kitchen_digest.LAYERS
        return kitchen_digest.digest(self.game.layout, obs.reshape(shape))


class OvercookedV2(_Kitchen):
    """Here wrong soups and the recipe's button cost points, so the reward cannot count soups."""

    draw = drawing.overcooked_v2
    layouts_name = "overcooked_v2_layouts"

    def _delivered(self, before: Any, result: Result) -> Array:
        from jaxmarl.environments.overcooked_v2.common import DynamicObject, StaticObject

        cooks = result.inner.agents
        ordered = before.recipe | DynamicObject.PLATE | DynamicObject.COOKED
        handed_over = (before.agents.inventory == ordered) & (cooks.inventory == 0)
        ahead = jax.vmap(type(cooks).get_fwd_pos)(cooks)
        return jnp.sum(handed_over & (before.grid[ahead.y, ahead.x, 0] == StaticObject.GOAL))


class Mpe(_Timed, _Drawn):
    """The particle games take their physical constants as `**kwargs`."""

    draw = drawing.mpe

    @classmethod
    def more_defaults(cls) -> dict[str, Any]:
        from jaxmarl.environments.mpe import default_params

        numbers = "damping", "contact_force", "contact_margin"
        arrays = "rad moveable silent collide mass accel max_speed u_noise c_noise"
        found = {name: float(getattr(default_params, name.upper())) for name in numbers}
        return found | dict.fromkeys(arrays.split(), options.ANY_ARRAY)

    @classmethod
    def fixed_arguments(cls, construct: Callable[..., Any], names: Iterable[str]) -> list[str]:
        # A scenario passes some arguments to its base class itself, which no signature shows.
        def is_fixed(name: str) -> bool:
            try:
                jax.eval_shape(lambda: construct(**cls.arguments({name: None})) and None)
            except Exception as error:
                return bool(re.search("(multiple values for|unexpected) keyword", str(error)))
            return False

        return list(filter(is_fixed, names))


class CoinGame(_Timed):
    """A game is `num_outer_steps` rounds of `num_inner_steps` steps.

    It is not drawn, because its renderer calls a method that Matplotlib no longer has.
    """

    def _own_limit(self) -> int:
        return int(self.game.num_inner_steps * self.game.num_outer_steps)


class JaxNav(_Drawn):
    """Robots drive to their goals."""

    draw = drawing.jaxnav

    def _available(self, inner: Any) -> None:
        return None  # Its mask has two entries, which would forbid the other discrete actions.


class Hanabi(JaxMarlGame):
    """This is JaxMARL's only turn-based game."""

    turn_based = True

    def acting(self, state: State) -> Array:
        return super().acting(state) & ~self.legal_actions(state)[:, -1]  # The last is the no-op.

    def _own_limit(self) -> int:
        return 2 * int(self.game.deck_size) + int(self.game.max_info_tokens)

    def _available(self, inner: Any) -> dict[str, Array]:
        return self.game.get_legal_moves(inner)


class MaBrax(JaxMarlGame):
    """Brax itself says when an ending is a truncation."""

    @classmethod
    def arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        # A game that resets by itself hides the last observation, which returns bootstrap from.
        return {"auto_reset": False} | super().arguments(given)

    def _own_limit(self) -> int:
        return -(-int(self.game.episode_length) // int(self.game.action_repeat))

    def _ended_by_rules(self, before: State, result: Result, play: Play) -> Array:
        return result.info["truncation"] == 0


# Each family, by the name of the class in JaxMARL from which its games derive.
_FAMILIES: dict[str, type[JaxMarlGame]] = {
    "SMAX": Smax,
    "EnemySMAX": SmaxTeam,
    "Overcooked": Overcooked,
    "OvercookedV2": OvercookedV2,
    "SimpleMPE": Mpe,
    "CoinGame": CoinGame,
    "JaxNav": JaxNav,
    "HanabiEnv": Hanabi,
    "MABraxEnv": MaBrax,
}


def family_of(game: Any) -> type[JaxMarlGame]:
    """Return the wrapper for JaxMARL's object `game`: its family's, or else the common one."""
    names = (x.__name__ for x in type(game).__mro__ if x.__module__.startswith("jaxmarl."))
    return next((_FAMILIES[name] for name in names if name in _FAMILIES), JaxMarlGame)


def _maps() -> Mapping[str, Any]:
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    return MAP_NAME_TO_SCENARIO


def _known(what: str, name: str, known: Any) -> str:
    """Return the one of the `known` names that `name` is, in any letter case."""
    for spelling in (name, name.lower()):
        if spelling in known:
            return spelling
    raise unknown(what, name, known)
