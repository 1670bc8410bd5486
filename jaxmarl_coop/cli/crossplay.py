"""The `crossplay` command, which scores every seating of several policies."""

import dataclasses
import json
import shlex
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from jax import Array

from .. import registry
from .._io.identity import digest_of, digest_of_policy
from ..capabilities import Diagnosed, ReadsFiles
from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation
from ..evaluation.crossplay import Conventions, Played, cross_play, plan_seatings
from ..evaluation.held_out import check_held_out, held_out_play
from ..evaluation.seating_means import Seating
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
_TWO_SEATS = "two seats: the matrix is every seating"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(PlayerSettings, GamesSettings):
    games: int = setting(1000, "Games that each team plays", low=1, high=10**7)
    against: tuple[str, ...] = setting(
        (), "Held-out partners: each policy then plays beside these alone, in every seat"
    )
    seatings: str = setting(
        "all",
        "With three or more seats: every seating, or one policy in seat 0 and one in the rest",
        choices=("all", "matrix"),
    )
    out: str | None = setting(
        None, "A new or empty folder, or that of a stopped crossplay; none: one under runs/"
    )


@Command(
    "jaxmarl-coop crossplay POLICY [POLICY ...] [key=value ...] [--json]",
    Settings,
    passes_on="env.",
    no_words="name two or more run folders, policy files or scripted players, or one and against=.",
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Play every seating of the policies on the same deals, under the standard rules.

    A policy is a run folder, a policy file or a scripted player; a run of several seeds stands for
    each of them. With against=, the policies play beside those partners alone. Means are by group:
    the seeds of one method. It writes crossplay.json, a heat map and, for Hanabi, each policy's
    replies. If it is stopped, the same command with its out= goes on from there.
    """
    from ..evaluation.players import each_seed  # Not above: `--help` should not wait for flax.
    from ..report.crossplay import group_policies, repeats
    from ..runner.folder import RunFolder

    own, against = each_seed(arguments.words), each_seed(settings.against)
    if settings.out and (user_path(settings.out) / _UNFINISHED).is_file():
        folder = RunFolder(user_path(settings.out))
    else:
        folder = RunFolder.new(settings.out, "crossplay")
    names = own + against
    env, policies = set_up(load_players(names, settings.env), settings, arguments.values)
    if "seatings" in arguments.values and (against or env.num_agents == 2):
        why = "against=: a policy plays every seat" if against else _TWO_SEATS
        raise UserError(f"seatings has no effect with {why}.")
    groups, notes = group_policies(own)
    if against:  # Grouped apart, so that they keep their name beside other seeds of their method.
        partner_groups, partner_notes = group_policies(against)
        groups, notes = groups + partner_groups, list(dict.fromkeys(notes + partner_notes))
    table = _Table(env, policies, names, groups, len(own), settings)
    play = _beside_partners(table) if against else _among_themselves(table)
    with folder.locked(), deferred_signals() as signals:
        progress = _Progress(folder, _fingerprint(table), arguments, signals)
        try:
            data, text, files = play(seed_key(settings.seed, LATER), progress)
        finally:
            progress.save()
        game, options = registry.describe(env)
        notes += repeats(data["same_as"], names) + data.get("notes", [])
        data |= {"policies": own, **({"against": against} if against else {}), "notes": notes}
        data |= {"games": settings.games, "env": game, "options": options, "out": str(folder.path)}
        for name, content in (files | {"crossplay.json": json.dumps(data).encode()}).items():
            folder.write_file(name, content)
        (folder.path / _UNFINISHED).unlink()
        for line in (text, *notes, f"Saved in {folder.path}"):
            progress.display.say(line)
    return data


class _Table(NamedTuple):
    """A table holds all who play. Any held-out partners follow the first `own` policies."""

    env: Env[Any]
    policies: list[Policy]
    names: list[str]
    groups: list[str]
    own: int
    settings: Settings


_Shown = tuple[dict[str, Any], str, dict[str, bytes]]  # the results as data, text and pictures


def _among_themselves(table: _Table) -> "Callable[[Array, _Progress], _Shown]":
    """Check a cross-play of all seatings, and return the function that plays it."""
    from ..report import crossplay as shown

    env, policies, names, groups, _, settings = table
    plan_seatings(env, policies, every := settings.seatings == "all")

    def play(key: Array, progress: "_Progress") -> _Shown:
        given = settings.games, every, progress.report, groups, progress.played
        result = cross_play(env, policies, key, *given)
        actions = env.action_names() if isinstance(env, Diagnosed) else []
        pictures = shown.pictures(result, names, registry.describe(env)[0], actions)
        more = {"actions": actions, "notes": shown.shared_starts(names, policies, result.same_as)}
        return shown.as_data(result) | more, shown.as_text(result, names), pictures

    return play


def _beside_partners(table: _Table) -> "Callable[[Array, _Progress], _Shown]":
    """Check that the partners are held out, and return the function that plays beside them."""
    from ..report import held_out as shown

    env, everyone, names, groups, own, settings = table
    check_held_out(env, everyone[:own], everyone[own:], names)
    shown.refuse_training_partners(names[:own], names[own:])
    shown.refuse_twins(names, everyone, own)

    def play(key: Array, progress: "_Progress") -> _Shown:
        given = settings.games, progress.report, groups, progress.played
        result = held_out_play(env, everyone[:own], everyone[own:], key, *given)
        pictures = shown.pictures(result, names, registry.describe(env)[0])
        notes = shown.single_seeds(result, names, groups)
        return shown.as_data(result) | {"notes": notes}, shown.as_text(result, names), pictures

    return play


def _fingerprint(table: _Table) -> dict[str, Any]:
    """Return all that decides the results, keyed by the words that name a change in an error."""
    env, policies, _, _, own, settings = table
    game, options = registry.describe(env)
    named, files = env.file_copies() if isinstance(env, ReadsFiles) else ({}, {})
    return {
        "other policies": digest_of([digest_of_policy(policy) for policy in policies]),
        "another game": digest_of([game, env.version, options | named, files]),
        "another against=": len(policies) - own,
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
