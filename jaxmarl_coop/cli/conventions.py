"""`jaxmarl-coop adapt`, `transfer` and `distance`: the tests of a run of `modular`."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .. import registry
from .._display import plots
from .._io.tensor_file import write_atomically
from ..capabilities import Conventional, require
from ..errors import UserError
from ..runner.machine import enable_compile_cache
from ..runner.program import LATER, seed_key
from ..runner.run import Run, RunSettings, resolve
from ..runner.stopping import Interrupted, deferred_signals
from ..settings import setting, spell, user_path, values_of
from ..statistics import Estimate
from .arguments import Arguments, key_table, refuse_extra, split_keys

if TYPE_CHECKING:
    from ..network_policy import NetworkPolicy
    from ..runner.display import Display
    from ..runner.folder import RunFolder

_ADAPT = """usage: jaxmarl-coop adapt RUN [key=value ...] [--json]

Train a copy of each seed of a modular run with each new partner, all at once, and score it after
every update. It writes adapt.json, curve.png and the adapted policies.
A key of modular that bears on adapting, such as adapt_updates or freeze, overrides the run's."""
_TRANSFER = """usage: jaxmarl-coop transfer RUN [key=value ...] [--json]

Move the task module of a modular run to the inverted task, and score it with the training partners,
whom it never met there. It writes transfer.json and the joined policies.
A key of modular that bears on transfer, such as transfer_updates, overrides the run's."""
_DISTANCE = """usage: jaxmarl-coop distance RUN [--json]

The L1 distance, from 0 to 2, between a modular policy's task module and the true marginal."""
# The keys of modular that each command has no use for, with the reasons.
_NEVER = {
    "variant": "the trained network decides it",
    "inner_lr": "only the training of maml has an inner step",
}
_IDLE_IN_ADAPT = _NEVER | {
    "steps": "adapt_updates sets its length",
    "transfer_updates": "adapt_updates sets its length",
    "regularizer": "it has no regulariser",
}
_IDLE_IN_TRANSFER = _NEVER | {
    **dict.fromkeys(("steps", "adapt_updates"), "transfer_updates sets its length"),
    "adapt_games": "its key is games",
    "adapt_epochs": "its key is epochs",
    "freeze": "each of its stages freezes what it must",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Transfer:
    eval_games: int = setting(1000, "Games with each partner in a score", low=1, high=100_000)
    seed: int = setting(0, "Decides the new weights and the games", low=0, high=2**31 - 1)
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Adapt(_Transfer):
    eval_games: int = setting(200, "Games with each partner in a score", low=1, high=100_000)
    partners: tuple[str, ...] = setting(("hand-made-test",), "The new partners")
    scratch: bool = setting(False, "Start from a new network, in place of the trained one")
    optimal_mask: bool = setting(False, "An oracle allows only actions that can be optimal")


S = TypeVar("S", bound=_Transfer)
T = TypeVar("T")


class _Trained(NamedTuple):
    run: Run
    seeds: list[int]
    policies: list["NetworkPolicy"]


def adapt(arguments: Arguments) -> dict[str, Any] | None:
    """Adapt to new partners."""
    if arguments.help:
        print(_ADAPT, key_table("Keys", _Adapt), sep="\n")
        return None
    from .._io.policy_file import FILE_NAME, save_policy
    from ..evaluation.players import players  # Not above: `--help` should not wait for flax.
    from ..runner.folder import RunFolder

    settings, (run, seeds, policies) = _read(_Adapt, arguments, _IDLE_IN_ADAPT)
    for name in arguments.values.keys() & {"games", "epochs"}:
        if getattr(run.config, f"adapt_{name}"):
            raise UserError(f"{name} would have no effect here: adapt_{name} takes its place.")
    env: Any = run.env
    if settings.optimal_mask:
        env = require(env, Conventional, "optimal_mask").with_optimal_mask()
    folder, partners = RunFolder.new(settings.out, "adapt"), players(settings.partners, env)
    key, games = seed_key(settings.seed, LATER), settings.eval_games
    given = env, run.config, policies, partners, key, games, settings.scratch
    display = _display(arguments)
    with _seen_through(folder, display, functools.partial(_modular().adapt, *given)) as result:
        curves = result.scores.mean(axis=1)
        means = {"start": curves[:, 0], "curve": curves.mean(axis=1), "end": curves[:, -1]}
        data = _report(means, seeds, display) | {"out": str(folder.path)}
        data |= {"steps": result.steps.tolist(), "scores": result.scores.tolist()}
        for seed, row in zip(seeds, result.policies, strict=True):
            for number, policy in enumerate(row):
                save_policy(policy, folder.path / f"seed-{seed}" / f"partner-{number}" / FILE_NAME)
        panel = {str(run.settings.env): {"adapted": (result.steps, curves)}}
        write_atomically(folder.path / "curve.png", plots.mean_curves(panel))
        write_atomically(folder.path / "adapt.json", json.dumps(data).encode())
    return data


def transfer(arguments: Arguments) -> dict[str, Any] | None:
    """Transfer to the inverted task."""
    if arguments.help:
        print(_TRANSFER, key_table("Keys", _Transfer), sep="\n")
        return None
    from .._io.policy_file import FILE_NAME, save_policy  # Not above: `--help` should not wait.
    from ..runner.folder import RunFolder

    settings, (run, seeds, policies) = _read(_Transfer, arguments, _IDLE_IN_TRANSFER)
    folder, key = RunFolder.new(settings.out, "transfer"), seed_key(settings.seed, LATER)
    given, display = (run.env, run.config, policies, key, settings.eval_games), _display(arguments)
    with _seen_through(folder, display, functools.partial(_modular().transfer, *given)) as result:
        scores = result._asdict()
        joined = scores.pop("policies")
        data = _report(scores, seeds, display) | {"out": str(folder.path)}
        for seed, policy in zip(seeds, joined, strict=True):
            save_policy(policy, folder.path / f"seed-{seed}" / FILE_NAME)
        write_atomically(folder.path / "transfer.json", json.dumps(data).encode())
    return data


def distance(arguments: Arguments) -> dict[str, Any] | None:
    """Measure the task module against the true marginal."""
    if arguments.help:
        print(_DISTANCE)
        return None
    refuse_extra([f"{key}={value}" for key, value in arguments.values.items()])
    _, (_, seeds, policies) = _read(_Transfer, arguments, {})
    distances = np.array(list(map(_modular().distance, policies)))
    return _report({"distance": distances}, seeds, _display(arguments))


def _display(arguments: Arguments) -> "Display":
    from ..runner.display import Display

    return Display(arguments.stream)


@contextlib.contextmanager
def _seen_through(folder: "RunFolder", display: "Display", work: Callable[[], T]) -> Iterator[T]:
    """Yield the result of `work`, for the caller to save. A signal takes effect after that.

    The work is compiled programs with no state in between, so stopping sooner would lose it all.
    """
    with deferred_signals() as signals:
        # In a thread, so that this one is free to answer a signal.
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            while not signals and not future.done():
                concurrent.futures.wait([future], 0.1)
            if signals:
                display.say(
                    f"Stopping once the results are saved. To drop them: kill -9 {os.getpid()}"
                )
        result = future.result()
        with folder.claimed():
            yield result
        if signals:
            raise Interrupted(f"Stopped, with all results saved in {folder.path}", signals[0])
    display.say(f"Saved in {folder.path}")


def _modular() -> Any:
    return registry.learner_module("modular")


def _read(kind: type[S], arguments: Arguments, idle: Mapping[str, str]) -> tuple[S, _Trained]:
    """Return the command's own settings, and the run with all other keys applied, if not `idle`."""
    from .._io.policy_file import load_policy, seed_folders
    from ..runner.folder import CONFIG

    if not arguments.words:
        raise UserError("name the folder of a run of modular.")
    refuse_extra(arguments.words[1:])
    path, (settings, rest) = user_path(arguments.words[0]), split_keys(kind, arguments)
    of_runs = dict.fromkeys(values_of(RunSettings()), "it belongs to the training of a run")
    for key in rest:
        if why := idle.get(key) or of_runs.get(key):
            raise UserError(f"{key} would have no effect here: {why}. Leave it out.")
    one_seed = path.name.startswith("seed-") and not (path / CONFIG).is_file()
    if not (file := (path.parent if one_seed else path) / CONFIG).is_file():
        raise UserError(f"{path} is not a run folder: it has no {CONFIG}.")
    enable_compile_cache()
    run, folders = resolve("modular", rest | {"config": str(file)}), seed_folders(path) or [path]
    policies = [load_policy(folder) for folder in folders]
    numbers = [folder.name.removeprefix("seed-") for folder in folders]
    seeds = [int(x) if x.isdecimal() and len(run.seeds) > 1 else run.seeds[0] for x in numbers]
    if not one_seed and (missing := [seed for seed in run.seeds if seed not in seeds]):
        _display(arguments).say(
            f"The seeds {spell(missing)} diverged or have no policy yet, so these are the others."
        )
    return settings, _Trained(run, seeds, policies)


def _report(values: dict[str, np.ndarray], seeds: list[int], display: "Display") -> dict[str, Any]:
    """Print and return the mean of each float[seeds] figure, with its interval over seeds."""
    data: dict[str, Any] = {"seeds": seeds}
    for name, own in values.items():
        estimate = Estimate.over_seeds(own)
        display.say(f"{name:10} {estimate.text(3)}")
        data[name] = dataclasses.asdict(estimate) | {"by_seed": own.tolist()}
    return data
