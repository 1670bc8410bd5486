"""What the commands that seat policies share: their keys, and finding the players and the game."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from .. import registry
from ..env import Env
from ..policy import Policy
from ..runner.machine import enable_compile_cache
from ..runner.run import env_options, game_name
from ..settings import from_values, setting
from .arguments import Arguments


@dataclasses.dataclass(frozen=True, kw_only=True)
class TableSettings:
    """The keys beside `env.<option>`."""

    games: int = setting(5000, "Games to play at a table", low=1, high=10**7)
    seed: int = setting(
        0, "Decides the games; none of them was seen in training", low=0, high=2**31 - 1
    )
    env: str | None = setting(None, "The game; none: that of the first trained policy")
    greedy: bool | None = setting(None, "Play the best action, or sample; none: as saved")


S = TypeVar("S", bound=TableSettings)


def read_table_settings(kind: type[S], arguments: Arguments) -> S:
    """The command's own keys."""
    values = arguments.values.items()
    return from_values(kind, {key: value for key, value in values if not key.startswith("env.")})


def seat(
    names: Sequence[str], settings: TableSettings, values: Mapping[str, str]
) -> tuple[Env[Any], list[Policy]]:
    """The game, under the standard rules unless an option says otherwise, and the policies."""
    from ..players import trained  # Not above: `--help` should not wait for flax.

    enable_compile_cache()
    found: dict[str, Any] = {name: policy for name in names if (policy := trained(name))}
    if settings.greedy is not None:
        found = {name: dataclasses.replace(p, greedy=settings.greedy) for name, p in found.items()}
    if settings.env is None and found:
        game, options = registry.describe(next(iter(found.values())).env.standard())
    else:
        game, options = game_name(settings.env), {}
    env = registry.make(game, **options | env_options(game, values))
    return env, [found.get(name) or registry.make_player(name, env) for name in names]
