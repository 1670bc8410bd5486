"""The `watch` command, which shows one game."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import registry
from ..capabilities import Drawn, Sketched
from ..env import Env
from ..errors import UserError
from ..runner.display import Display
from ..runner.program import LATER, seed_key
from ..runner.stopping import deferred_signals
from ..settings import setting, user_path
from ..settings.conditions import Condition, refusal, unused
from ._players import PlayerSettings, load_players, set_up_team
from .arguments import Arguments, Command

_BOARD = Condition(
    "a game with a board to draw (Sketched or Drawn)",
    lambda watched: isinstance(watched.env, Sketched | Drawn),
    of_game=True,
)
_FILE = Condition("a FILE of games", lambda watched: watched.recorded)
_NO_FILE = Condition("a game that is played, not a FILE", lambda watched: not watched.recorded)
_NOTHING_NAMED = "name a run folder, a policy or a scripted player, or one file of games."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(PlayerSettings):
    seed: int = setting(0, "Decides the game", low=0, high=2**31 - 1, applies=_NO_FILE)
    game: int = setting(1, "Which game to show, of several", low=1, high=500_000, applies=_FILE)
    coach: bool = setting(True, "Work out what each move cost", applies=_FILE)
    frames: int = setting(600, "The most steps that a GIF shows", low=1, high=5000, applies=_BOARD)
    out: str | None = setting(None, "A new or empty folder; none: one under runs/")

    def refuse_unused(self, given: Mapping[str, str], env: Env[Any], recorded: bool) -> None:
        """Refuse a key that was given, but cannot change what is shown."""
        failed = unused(self, {"env": env, "recorded": recorded})
        for name in sorted(failed.keys() & given):
            raise UserError(refusal(self, env, name, failed))


@Command(
    "jaxmarl-coop watch POLICY [POLICY ...] [key=value ...] [--json]\n"
    "jaxmarl-coop watch FILE [POLICY] [game=N]",
    Settings,
    passes_on="env.",
    no_words=_NOTHING_NAMED,
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Show one game of a policy in all seats, or of one for each seat.

    It writes a GIF of Pursuit, Blocks and most of JaxMARL's games, a page to step through for
    Hanabi, and plots over time for the others. A FILE is a recorded game of Hanabi, from Hanab
    Live or from here; its page shows what POLICY would have done on every turn, and what each move
    cost in expected points.
    """
    from .._display import viewer  # Not above: `--help` should not wait for flax.
    from ..evaluation.players import each_seed
    from ..runner.folder import RunFolder

    recorded = [word for word in arguments.words if _is_record(user_path(word))]
    names = [each_seed([word])[0] for word in arguments.words if word not in recorded]
    if len(recorded) > 1:
        raise UserError(_NOTHING_NAMED)
    folder, players = RunFolder.new(settings.out, "watch"), load_players(names, settings.env)
    later = None
    if recorded:
        show_file, path = registry.load(registry.WATCH_FILE), user_path(recorded[0])
        (score, files), later = show_file(path, players, settings, arguments.values)
    else:
        env, team = set_up_team(players, settings, arguments.values)
        settings.refuse_unused(arguments.values, env, recorded=False)
        if (game := registry.GAMES.get(registry.describe(env)[0])) and game.viewer:
            score, files = registry.load(game.viewer)(env, team, names, settings, arguments.values)
        else:
            score, files = viewer.show(env, team, seed_key(settings.seed, LATER), settings.frames)
    with deferred_signals():  # All that is left is to write, so a signal lets that end.
        folder.fill(files)
        paths = [str(folder.path / name) for name in files]
        who = " and ".join(recorded or names)
        print(f"{who}: a score of {score:g}. Open {paths[0]}", file=arguments.stream, flush=True)
    if later:
        with contextlib.closing(Display(arguments.stream)) as display:
            for name, content in later(display).items():
                folder.write_file(name, content)
    return {"score": score, "files": paths, "out": str(folder.path)}


def _is_record(path: Path) -> bool:
    """Tell a file of games from a policy file, whose first eight bytes give its header's length."""
    if not path.is_file():
        return path.suffix.lower() in (".json", ".jsonl") and not path.is_dir()
    with path.open("rb") as file:
        return path.suffix != ".safetensors" and file.read(9)[4:] != b"\0\0\0\0{"
