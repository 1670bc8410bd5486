"""Copies of a run's reports for TensorBoard and Weights & Biases."""

import contextlib
import functools
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._extras import check_extra
from ..errors import UserError
from . import hosts
from .folder import RunFolder
from .run import Run

Row = Mapping[str, Any]
Sink = Callable[[Sequence[Row]], None]


class Logs:
    """Where rows go beside `metrics.jsonl`."""

    def __init__(self, sinks: Sequence[Sink] = ()) -> None:
        self._sinks = sinks

    def write(self, rows: Sequence[Row]) -> None:
        """Pass on the rows of one report."""
        for sink in self._sinks:
            sink(rows)


def check(names: Sequence[str]) -> None:
    """Refuse a service whose package is missing."""
    for name in names:
        check_extra(name, name, f"log={name}")


@contextlib.contextmanager
def opened(run: Run, folder: RunFolder) -> Iterator[Logs]:
    """The logs that `run` asks for."""
    services = {"tensorboard": _tensorboard, "wandb": _wandb}
    sinks: list[Sink] = []
    with contextlib.ExitStack() as stack:
        for service in map(services.__getitem__, dict.fromkeys(run.settings.log)):
            start = functools.partial(stack.enter_context, service(run, folder))
            hosts.from_leader(lambda start=start: sinks.append(start()))  # type: ignore[misc]
        yield Logs(sinks)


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
