"""Sends a run's reports to TensorBoard and to Weights & Biases."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import UserError
from . import hosts
from .folder import RunFolder
from .run import Run

Row = Mapping[str, Any]
Sink = Callable[[Sequence[Row]], None]  # Takes the rows of one report.


def opened(run: Run, folder: RunFolder, stack: contextlib.ExitStack) -> list[Sink]:
    """Start the services that `run` asks for, until `stack` closes. Only the leader gets any."""
    services = {"tensorboard": _tensorboard, "wandb": _wandb}
    sinks: list[Sink] = []
    if names := dict.fromkeys(run.settings.log):
        started = (stack.enter_context(services[name](run, folder)) for name in names)
        hosts.from_leader(lambda: sinks.extend(started))
    return sinks


def _scalars(run: Run, row: Row) -> dict[str, float]:
    suffix = f"/seed-{row['seed']}" if len(run.seeds) > 1 else ""
    numbers = {k: x for k, x in row.items() if k not in ("step", "seed") and x is not None}
    return {name + suffix: value for name, value in numbers.items()}


@contextlib.contextmanager
def _tensorboard(run: Run, folder: RunFolder) -> Iterator[Sink]:
    from tensorboard.summary import Writer

    def write(rows: Sequence[Row]) -> None:
        for row in rows:
            for name, value in _scalars(run, row).items():
                writer.add_scalar(name, float(value), row["step"])
        writer.flush()

    # Written anew, since a resumed run repeats the steps after its checkpoint.
    shutil.rmtree(home := folder.path / "tensorboard", ignore_errors=True)
    with contextlib.closing(Writer(str(home))) as writer:
        write(folder.read_metrics())
        yield write


@contextlib.contextmanager
def _wandb(run: Run, folder: RunFolder) -> Iterator[Sink]:
    import wandb

    def write(rows: Sequence[Row]) -> None:
        if scalars := {name: value for row in rows for name, value in _scalars(run, row).items()}:
            remote.log({"step": rows[0]["step"], **scalars})

    kept = folder.path / "wandb" / "run-id"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(secrets.token_hex(6))
    try:
        remote = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "jaxmarl-coop"),
            name=folder.path.resolve().name,
            id=kept.read_text().strip(),
            resume="allow",
            reinit="create_new",
            dir=folder.path,
            config={"algorithm": run.algorithm, **run.values()},
            settings=wandb.Settings(console="off", silent=True),
        )
    except wandb.Error as error:
        raise UserError(
            f"log=wandb cannot start: {error} Run `wandb login`, or set WANDB_MODE=offline."
        ) from None
    with remote:
        remote.define_metric("*", step_metric="step")
        yield write
