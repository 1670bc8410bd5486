"""`jaxmarl-coop watch`."""

import dataclasses
from pathlib import Path
from typing import Any

from .. import registry
from ..env import Env
from ..errors import UserError
from ..runner.program import LATER, seed_key
from ..runner.stopping import deferred_signals
from ..settings import setting, user_path, values_of
from ..settings.conditions import Condition, capability, refusal, unused
from .arguments import Arguments, key_table
from .table import read_table_settings, seat_one_table

_USAGE = """usage: jaxmarl-coop watch POLICY [POLICY ...] [key=value ...] [--json]
       jaxmarl-coop watch FILE [POLICY] [game=N]

Show one game of a policy in all seats, or of one for each: a GIF of Pursuit and Blocks, a page to
step through for Hanabi, and plots over time for the others. A FILE is a recorded game of Hanabi,
from Hanab Live or from here; its page shows what POLICY would have done on every turn."""
_RECORDED_GAME = "hanabi"
_BOARD = capability("Sketched", "a board to draw")
_FILE = Condition("a FILE of games", lambda watched: watched.recorded)
_NO_FILE = Condition("a game that is played, not a FILE", lambda watched: not watched.recorded)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings:
    seed: int = setting(0, "Decides the game", low=0, high=2**31 - 1, applies=_NO_FILE)
    env: str | None = setting(None, "The game; none: that of the first trained policy")
    greedy: bool | None = setting(None, "Play the best action, or sample; none: as saved")
    game: int = setting(1, "Which game to show, of several", low=1, high=500_000, applies=_FILE)
    frames: int = setting(600, "The most steps that a GIF shows", low=1, high=5000, applies=_BOARD)
    out: str | None = setting(None, "A new or empty folder; none: one under runs/")


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Play or read one game, and write files that show it."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    settings = read_table_settings(_Settings, arguments)
    from .._display import viewer  # Not above: `--help` should not wait for flax.
    from ..evaluation.players import each_seed
    from ..runner.folder import RunFolder

    recorded = [word for word in arguments.words if _is_record(user_path(word))]
    names = [each_seed([word])[0] for word in arguments.words if word not in recorded]
    if len(recorded) > 1 or not arguments.words:
        raise UserError("name a run folder, a policy or a scripted player, or one file of games.")
    folder = RunFolder.new(settings.out, "watch")
    if recorded:
        score, files = _recorded(user_path(recorded[0]), names, settings, arguments.values)
    else:
        env, policies = seat_one_table(names, settings.env, settings.greedy, arguments.values)
        _refuse_unused(settings, arguments.values, env, recorded=False)
        if table := _table_of(registry.describe(env)[0]):
            labels = [f"{Path(names[i % len(names)]).name}-{i + 1}" for i in range(env.num_agents)]
            match = table.Match(table.deal(env, labels, settings.seed), policies, settings.seed)
            match.play_on()
            score, files = _replay(table, match, names)
        else:
            score, files = viewer.show(
                env, policies, seed_key(settings.seed, LATER), settings.frames
            )
    with deferred_signals():  # All that is left is to write, so a signal lets that end.
        folder.fill(files)
        paths = [str(folder.path / name) for name in files]
        who = " and ".join(recorded or names)
        print(f"{who}: a score of {score:g}. Open {paths[0]}", file=arguments.stream)
    return {"score": score, "files": paths, "out": str(folder.path)}


def _refuse_unused(
    settings: _Settings, given: dict[str, str], env: Env[Any], recorded: bool
) -> None:
    """Refuse a key that was given, but cannot change what is shown."""
    failed = unused(settings, {"env": env, "recorded": recorded})
    for name in sorted(failed.keys() & given):
        raise UserError(refusal(settings, env, name, failed))
    if table := _table_of(registry.describe(env)[0]):
        table.refuse_idle_rules(env, given)


def _is_record(path: Path) -> bool:
    """A policy file begins with the length of its header, in eight bytes."""
    if not path.is_file():
        return path.suffix.lower() in (".json", ".jsonl") and not path.is_dir()
    with path.open("rb") as file:
        return path.suffix != ".safetensors" and file.read(9)[4:] != b"\0\0\0\0{"


def _table_of(game: str) -> Any:
    table = registry.GAMES[game].table if game in registry.GAMES else None
    return table and registry.load(table)


def _recorded(
    path: Path, names: list[str], settings: _Settings, values: dict[str, str]
) -> tuple[float, dict[str, bytes]]:
    """The game is the one that the keys or a trained policy name, or else the file's own."""
    from ..evaluation.players import default_partner, trained

    table, env = _table_of(_RECORDED_GAME), None
    brings_game = any(map(trained, names))
    if settings.env or brings_game or any(key.startswith("env.") for key in values):
        named = settings.env or (None if brings_game else _RECORDED_GAME)
        env, _ = seat_one_table(names or ["random"], named, None, values)
        if _table_of(registry.describe(env)[0]) is not table:
            raise UserError(f"{path} is read as a game of Hanabi, which {env} is not.")
    record = table.read_record(path, settings.game, env)
    _refuse_unused(settings, values, record.env, recorded=True)
    if "env.max_len" in values and record.env.max_len:
        raise UserError(
            f"env.max_len={values['env.max_len']} would have no effect: a FILE is shown to its "
            "end. Leave it out."
        )
    names, options = names or [default_partner(record.env)], values_of(record.env)
    spelt = {f"env.{name}": value for name, value in options.items()}
    _, policies = seat_one_table(names, _RECORDED_GAME, settings.greedy, spelt)
    return _replay(table, table.Match(record, policies), names)


def _replay(table: Any, match: Any, names: list[str]) -> tuple[float, dict[str, bytes]]:
    adviser = Path(names[0]).name if len(names) == 1 else ""
    page = table.replay_page(match, adviser, [table.unit_of(name) for name in names])
    files = {f"game{end}": content for end, content in table.exports(match.record).items()}
    return match.referee.score, {"game.html": page.encode(), **files}
