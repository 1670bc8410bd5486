"""The plan of one run, new or resumed, in a folder of its own."""

import contextlib
import dataclasses
from typing import Any, Self

from ..errors import UserError
from . import hosts, inputs
from .batches import Traced, trace, train_together
from .config_file import read_settings
from .display import Display, clock
from .evaluators import in_words
from .folder import CONFIG, RunFolder
from .job import Job
from .keys import Keys
from .loop import total_updates
from .run import Run, refuse_unused
from .stopping import Diverged


@dataclasses.dataclass(frozen=True)
class Single:
    """A Single is a checked run with its traced program, and the folder that it trains into."""

    traced: Traced
    folder: RunFolder
    resumed: bool = False

    @classmethod
    def stored(cls, old: Run, folder: RunFolder, steps: int | str | None, display: Display) -> Self:
        """Plan to go on with the run `old` until `steps`. Refuse a checkpoint that does not fit."""
        run = with_steps(old, steps)
        folder.check_resumable()
        updates = folder.checkpoint.progress.updates
        traced = trace(run, fresh=not updates, saved=folder.checkpoint)
        folder.check_code(traced.program.learner.code_digests())
        if updates:
            folder.checkpoint.state(traced.program.shapes)
        done = updates * traced.program.learner.steps_per_update
        if total_updates(run, traced.program) < updates:
            raise UserError(f"steps={run.config.steps} is below the {done} already trained.")
        if run.config.steps != old.config.steps:
            verb = "stretched" if run.config.steps > old.config.steps else "compressed"
            display.say(
                f"steps goes from {old.config.steps:,} to {run.config.steps:,}: "
                f"the schedules are {verb} to the new length."
            )
        display.say(f"Resuming at step {done:,}.")
        return cls(traced, folder, resumed=True)

    def train(self, display: Display, started: float, home: RunFolder) -> dict[str, Any]:
        """Record the settings, train, and return the summary. Resuming `home` resumes this run."""
        folder, program = self.folder, self.traced.program
        try:
            job = Job(folder.write_config(self.traced.run), folder)
            if not self.resumed:
                program = self.traced.reused_for(job.run).program
            train_together([job], program, home, display, started)
        except UserError:  # It showed only after compiling. Leave a new folder free.
            if not (self.resumed or folder.checkpoint.exists()):
                folder.remove_config()
            raise
        if (summary := job.summary) is None:
            raise Diverged(job.failure)
        headline = [name for name in program.learner.headline if name in summary["metrics"]]
        if headline and not summary["diverged"]:
            display.say("  ".join(f"{name} {summary['metrics'][name]:.3f}" for name in headline))
        display.say(f"{in_words(summary)}, in {clock(summary['seconds'])}. Saved in {folder.path}")
        return summary


def stored_keys(folder: RunFolder) -> Keys:
    """Return the keys in a folder's config.yaml."""
    return Keys.read(None, {"config": folder.path / CONFIG})


def stored_run(folder: RunFolder, keys: Keys | None = None) -> Run:
    """Return the run that a folder records. Pass its `stored_keys` if they are read already."""
    refuse_unused([run := Run.of(keys or stored_keys(folder))])
    above = folder.path.resolve().parent
    chain_file = (above.parent if above.name.startswith("seed-") else above) / CONFIG
    with contextlib.suppress(UserError):  # There is no such file, or it is not ours.
        if (settings := read_settings(chain_file)).get("algorithm"):
            return inputs.with_sibling_stages(run, folder.path, settings)
    return run


def with_steps(run: Run, steps: int | str | None) -> Run:
    """Return `run` with the `steps=` of a resume command, if that has one."""
    return run if steps is None else run.change(steps=steps, minutes=None)


def finished_summary(run: Run, folder: RunFolder, steps: int | str | None) -> dict[str, Any] | None:
    """Return the folder's summary if the run has ended and `steps` asks for nothing else."""
    summary = hosts.from_leader(folder.read_summary)
    ended = summary and summary["steps"] >= run.config.steps
    return summary if ended and with_steps(run, steps) == run else None
