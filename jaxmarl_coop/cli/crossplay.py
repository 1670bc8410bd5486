"""The `crossplay` command, which scores every seating of several policies."""

import dataclasses
import json
import shlex
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import registry
from .._io.identity import digest_of, digest_of_policy
from ..capabilities import Diagnosed, ReadsFiles
from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation
from ..evaluation.crossplay import Conventions, Played, Seating, cross_play, plan_seatings
from ..policy import Policy
from ..runner.display import Display
from ..runner.program import LATER, seed_key
from ..runner.stopping import Interrupted, deferred_signals
from ..settings import setting, trust, user_path
from ._players import GamesSettings, PlayerSettings, load_players, set_up
from .arguments import Arguments, Command

if TYPE_CHECKING:
    from ..runner.folder import RunFolder

_QUIET_SECONDS = 10
_UNFINISHED = "unfinished.json"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(PlayerSettings, GamesSettings):
    games: int = setting(1000, "Games that each team plays", low=1, high=10**7)
    seatings: str = setting(
        "all",
        "With three or more seats: every seating, or one policy in seat 0 and one in the rest",
        choices=("all", "matrix"),
    )
    out: str | None = setting(
        None, "A new or empty folder, or that of a stopped crossplay; none: one under runs/"
    )


@Command(
    "jaxmarl-coop crossplay POLICY POLICY [POLICY ...] [key=value ...] [--json]",
    Settings,
    passes_on="env.",
    no_words="name two or more run folders, policy files or scripted players.",
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Play every seating of the policies on the same deals, under the standard rules.

    A policy is a run folder, a policy file or a scripted player; a run of several seeds stands for
    each of them. Means are by group: the seeds of one method. It writes crossplay.json, a heat map
    and, for Hanabi, each policy's replies. If it is stopped, the same command with its out= goes on
    from there.
    """
    from ..evaluation.players import each_seed  # Not above: `--help` should not wait for flax.
    from ..report import crossplay as shown
    from ..runner.folder import RunFolder

    names, every = each_seed(arguments.words), settings.seatings == "all"
    if settings.out and (user_path(settings.out) / _UNFINISHED).is_file():
        folder = RunFolder(user_path(settings.out))
    else:
        folder = RunFolder.new(settings.out, "crossplay")
    env, policies = set_up(load_players(names, settings.env), settings, arguments.values)
    plan_seatings(env, policies, every)
    if "seatings" in arguments.values and env.num_agents == 2:
        raise UserError("seatings has no effect with two seats: the matrix is every seating.")
    groups, notes = shown.group_policies(names)
    with folder.locked(), deferred_signals() as signals:
        progress = _Progress(folder, _fingerprint(env, policies, settings), arguments, signals)
        key = seed_key(settings.seed, LATER)
        try:
            result = cross_play(
                env, policies, key, settings.games, every, progress.report, groups, progress.played
            )
        finally:
            progress.save()
        (game, options), notes = registry.describe(env), notes + shown.repeats(result, names)
        actions = env.action_names() if isinstance(env, Diagnosed) else []
        data = shown.as_data(result) | {"policies": names, "actions": actions, "notes": notes}
        data |= {"games": settings.games, "env": game, "options": options, "out": str(folder.path)}
        files = shown.pictures(result, names, game, actions)
        for name, content in (files | {"crossplay.json": json.dumps(data).encode()}).items():
            folder.write_file(name, content)
        (folder.path / _UNFINISHED).unlink()
        for text in (shown.as_text(result, names), *notes, f"Saved in {folder.path}"):
            progress.display.say(text)
    return data


def _fingerprint(env: Env[Any], policies: Sequence[Policy], settings: Settings) -> dict[str, Any]:
    """Return all that decides the results, keyed by the words that name a change in an error."""
    game, options = registry.describe(env)
    named, files = env.file_copies() if isinstance(env, ReadsFiles) else ({}, {})
    return {
        "other policies": digest_of([digest_of_policy(policy) for policy in policies]),
        "another game": digest_of([game, env.version, options | named, files]),
        "another games=": settings.games,
        "another seed=": settings.seed,
    }


class _Progress:
    """The results so far, which stay in the folder so that a stopped command can go on."""

    def __init__(
        self, folder: "RunFolder", facts: dict[str, Any], arguments: Arguments, signals: list[int]
    ) -> None:
        self._folder, self._facts, self._signals = folder, facts, signals
        values = arguments.values | {"out": str(folder.path)}
        words = [*arguments.words, *(f"{key}={value}" for key, value in values.items())]
        self._again = ["jaxmarl-coop", "crossplay", *words, *trust.words()]
        self._again += ["--json"] * arguments.json
        self.display, self._spoke = Display(arguments.stream), time.monotonic()
        self.played = self._read()
        if self.played:
            self.display.say(f"Going on in {folder.path}. Tables saved: {len(self.played)}.")

    def report(self, done: int, total: int) -> None:
        """Stop if a signal has come. Now and then, save and print how much is done."""
        if self._signals:
            raise Interrupted(
                f"Stopped. {done} of {total} tables are saved in {self._folder.path}. "
                f"To go on: {shlex.join(self._again)}",
                self._signals[0],
            )
        if time.monotonic() - self._spoke > _QUIET_SECONDS:
            self.save()
            self.display.say(f"{done} of {total} seatings played")
            self._spoke = time.monotonic()

    def save(self) -> None:
        """Write the results of the finished seatings, if there are any."""
        finished = [{"seats": seats, **dataclasses.asdict(x)} for seats, x in self.played.items()]
        if finished:
            content = {"facts": self._facts, "tables": finished}
            self._folder.write_file(_UNFINISHED, json.dumps(content).encode())

    def _read(self) -> dict[Seating, Played]:
        if not (file := self._folder.path / _UNFINISHED).is_file():
            self._folder.check_unused()
            return {}
        try:
            saved = json.loads(file.read_bytes())
            changed = [name for name, value in self._facts.items() if saved["facts"][name] != value]
            played = {
                tuple(x["seats"]): Played(
                    Evaluation(**x["result"]), x["conventions"] and Conventions(**x["conventions"])
                )
                for x in saved["tables"]
            }
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged. Remove it, or choose another out=.") from None
        if changed:
            raise UserError(
                f"{file.parent} holds tables that were played with {' and '.join(changed)}. "
                "Repeat the command that began them, or choose another out=."
            )
        return played
