"""What `play` and `watch` share: the default partner, and the rules that they cannot use."""

from collections.abc import Mapping

from jaxmarl_coop import registry
from jaxmarl_coop.cli._players import Player, load_players
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import misfit

from ..game import Hanabi

GAMES = [name for name, game in registry.GAMES.items() if game.target == "envs.hanabi:Hanabi"]
_UNUSED_RULES = {
    "bomb": "a game at the table has the standard score",
    "random_start_player": "seat 0 begins a game at the table",
}


def default_partner(env: Hanabi) -> Player:
    """Return the shipped policy for this table, or else a scripted one.

    For two players that is the one without private conventions.
    """
    name = "hanabi-2p-obl" if env.players == 2 else f"hanabi-{env.players}p"
    if registry.describe(env)[0] == "hanabi":
        (shipped,) = load_players([name])
        if not misfit(env, shipped.trained):
            return shipped
    return load_players(["rule-based"])[0]


def refuse_unused_rules(env: Hanabi, given: Mapping[str, str]) -> None:
    """Refuse the options among a command's `given` keys that have no effect on a `Match`."""
    for name, why in _UNUSED_RULES.items():
        if (key := f"env.{name}") in given and getattr(env, name):
            raise UserError(f"{key}={given[key]} would have no effect: {why}. Leave it out.")
