"""The command `list`, which shows the names that the other commands take."""

from typing import Any

from .. import registry
from ..runner.config_file import preset_names
from .arguments import Arguments, Command


@Command("jaxmarl-coop list [--json]", max_words=0)
def command(settings: Any, arguments: Arguments) -> dict[str, Any]:
    """Show the games with their scripted players and presets, and the learners."""
    games: dict[str, Any] = {
        name: {
            "summary": game.summary,
            "players": list(registry.players(name)),
            "presets": {
                learner: preset_names(file)
                for learner in registry.LEARNERS
                if (file := registry.preset_file(name, learner))
            },
        }
        for name, game in registry.GAMES.items()
    }
    learners = {
        name: str(registry.learner_module(name).__doc__).splitlines()[0]
        for name in registry.LEARNERS
    }
    policies = {name: summary for name, (_, summary) in registry.POLICIES.items()}
    if not arguments.json:
        print("Games:")
        for name, game in games.items():
            print(f"  {name:19}{game['summary']}\n{'':23}players: {', '.join(game['players'])}")
            for learner, presets in game["presets"].items():
                print(f"{'':23}{learner} presets: {', '.join(presets)}")
        print("\nLearners:", *(f"  {name:19}{text}" for name, text in learners.items()), sep="\n")
        print("\nTrained policies:", *(f"  {k:19}{text}" for k, text in policies.items()), sep="\n")
    return {"games": games, "learners": learners, "policies": policies}
