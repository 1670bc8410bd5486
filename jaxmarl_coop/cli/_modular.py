"""What `adapt`, `transfer` and `distance` share. Each one tests a trained run of `modular`."""

import concurrent.futures
import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .. import registry
from ..errors import UserError
from ..runner.display import Display
from ..runner.machine import enable_compile_cache
from ..runner.run import Run, RunSettings, resolve
from ..runner.stopping import Interrupted, deferred_signals
from ..settings import setting, spell, user_path, values_of
from ..statistics import Estimate
from .arguments import Arguments

if TYPE_CHECKING:
    from ..network_policy import NetworkPolicy
    from ..runner.folder import RunFolder

T = TypeVar("T")

NO_RUN = "name the folder of a run of modular."
# The keys that have no effect after training, with the reasons.
_UNUSED = dict.fromkeys(values_of(RunSettings()), "it belongs to the training of a run") | {
    "variant": "the trained network decides it",
    "inner_lr": "only the training of maml has an inner step",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The keys that `adapt` and `transfer` share."""

    eval_games: int = setting(1000, "Games with each partner in a score", low=1, high=100_000)
    seed: int = setting(0, "Decides the new weights and the games", low=0, high=2**31 - 1)
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")


class Trained(NamedTuple):
    """A run of `modular`, with the policy of each seed that has one."""

    run: Run
    seeds: list[int]
    policies: list["NetworkPolicy"]


def learner() -> Any:
    """Return the module of the learner `modular`."""
    return registry.learner_module("modular")


def read_run(settings: Any, arguments: Arguments, unused: Mapping[str, str]) -> Trained:
    """Return the named run, with every key applied that is not among the command's `settings`.

    `unused` maps the keys that this command refuses to the reasons.
    """
    from .._io.policy_file import load_policy, seed_folders  # Not above: these import flax.
    from ..runner.folder import CONFIG

    path, own = user_path(arguments.words[0]), values_of(settings)
    rest = {key: value for key, value in arguments.values.items() if key not in own}
    for key in rest:
        if why := unused.get(key) or _UNUSED.get(key):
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
        Display(arguments.stream).say(
            f"The seeds {spell(missing)} diverged or have no policy yet, so these are the others."
        )
    return Trained(run, seeds, policies)


@contextlib.contextmanager
def run_to_end(work: Callable[[], T], folder: "RunFolder", arguments: Arguments) -> Iterator[T]:
    """Yield the result of `work`, for the caller to save. A signal takes effect after that.

    The work is compiled programs with no checkpoint, so stopping sooner would lose it all.
    """
    say = Display(arguments.stream).say
    with deferred_signals() as signals:
        # The work runs in a thread, so that this one is free to answer a signal.
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            while not signals and not future.done():
                concurrent.futures.wait([future], 0.1)
            if signals:
                say(f"Stopping once the results are saved. To drop them: kill -9 {os.getpid()}")
        result = future.result()
        with folder.claimed():
            yield result
        if signals:
            raise Interrupted(f"Stopped, with all results saved in {folder.path}", signals[0])
    say(f"Saved in {folder.path}")


def report_means(
    figures: Mapping[str, np.ndarray], seeds: list[int], arguments: Arguments
) -> dict[str, Any]:
    """Print and return the mean of each float[seeds] figure, with its interval over seeds."""
    data: dict[str, Any] = {"seeds": seeds}
    for name, by_seed in figures.items():
        estimate = Estimate.over_seeds(by_seed)
        Display(arguments.stream).say(f"{name:10} {estimate.text(3)}")
        data[name] = dataclasses.asdict(estimate) | {"by_seed": by_seed.tolist()}
    return data
