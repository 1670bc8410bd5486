"""`jaxmarl-coop eval`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from .. import registry
from ..env import Env
from ..errors import UserError, unknown
from ..evaluation import evaluate
from ..policy import Policy
from ..runner.machine import enable_compile_cache
from ..runner.program import LATER, seed_key
from ..runner.run import env_options, game_name
from ..settings import from_values, setting, user_path
from .arguments import Arguments, key_table

_USAGE = """usage: jaxmarl-coop eval POLICY [POLICY ...] [key=value ...] [--json]

Score one policy in all seats, or one for each seat, on fresh games under the standard rules.
A policy is a run folder, a policy file, or a scripted player from `jaxmarl-coop list`.
env.<option>=value changes an option of the game."""


@dataclasses.dataclass(frozen=True)
class _Settings:
    games: int = setting(5000, "Games to play", low=1, high=10**7)
    seed: int = setting(
        0, "Decides the games; none of them was seen in training", low=0, high=2**31 - 1
    )
    env: str | None = setting(None, "The game; none: that of the first trained policy")
    greedy: bool | None = setting(None, "Play the best action, or sample; none: as saved")


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Score a table of policies."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    own = {key: value for key, value in arguments.values.items() if not key.startswith("env.")}
    settings = from_values(_Settings, own)
    if not arguments.words:
        raise UserError("name a run folder, a policy file or a scripted player to evaluate.")
    enable_compile_cache()
    trained = {name: _load(name, settings.greedy) for name in arguments.words}
    env = _game(settings, arguments.values, [policy for policy in trained.values() if policy])
    table = [trained[name] or registry.make_player(name, env) for name in arguments.words]
    result = evaluate(env, table, seed_key(settings.seed, LATER), settings.games)

    if not arguments.json:
        print(f"score {result.score:.2f} +- {result.error:.2f} over {result.games:,} games")
        print("  ".join(f"{name} {value:.3g}" for name, value in result.metrics.items()))
    game, options = registry.describe(env)
    return dataclasses.asdict(result) | {"env": game, "options": options}


def _load(name: str, greedy: bool | None) -> Policy | None:
    """The trained policy at `name`, or None if that names a scripted player."""
    from ..policy_file import load_policy  # Not above: `--help` should not wait for flax.

    scripted = sorted({player for game in registry.GAMES for player in registry.players(game)})
    path = user_path(name)
    if path.exists():
        policy = load_policy(path)
        return policy if greedy is None else dataclasses.replace(policy, greedy=greedy)
    if name in scripted:
        return None
    runs = sorted(str(config.parent) for config in path.parent.glob("*/config.yaml"))
    raise unknown("run folder, policy file or player", name, [*runs, *scripted])


def _game(settings: _Settings, values: Mapping[str, str], trained: list[Policy]) -> Env[Any]:
    """The standard rules, unless an option on the command line says otherwise."""
    if settings.env is None and trained:
        game, options = registry.describe(trained[0].env.standard())
    else:
        game, options = game_name(settings.env), {}
    return registry.make(game, **options | env_options(game, values))
