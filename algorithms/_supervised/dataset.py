"""Recorded games, split into those to train on and those that are held out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import user_path

from .config import SupervisedConfig

_FAULTS_SHOWN, _FAULTS_KEPT = 10, 1000


class Dataset(NamedTuple):
    """A dataset holds the games to train on and those to score on. No game is on both sides."""

    training: Records
    held_out: Records
    skipped: Sequence[str] = ()  # the fault of each game that was left out
    repeats: int = 0  # records that were left out because another holds their game
    inherited: bool = False  # whether `training` is a checkpoint's, and not of today's split

    def trained_on(self, stored: Mapping[str, np.ndarray]) -> "Dataset":
        """Return the dataset of a run whose checkpoint holds the `stored` training games, by path.

        The run keeps those games, since its files may have changed or been split in another way.
        Of the games in the files, it then holds out those whose deal it has never met.
        """
        own = {
            jax.tree_util.keystr(path, simple=True, separator="/"): leaf
            for path, leaf in jax.tree.leaves_with_path(self.training)
        }
        if _shapes_of_a_game(own) != _shapes_of_a_game(stored):
            return self  # The checkpoint is of another game, and the runner will refuse it.
        training = jax.tree.unflatten(jax.tree.structure(self.training), map(stored.get, own))

        def joined(like: np.ndarray, *sides: Any) -> np.ndarray:
            return np.concatenate(sides).astype(like.dtype)

        if all(np.array_equal(stored[name], joined(stored[name], own[name])) for name in own):
            return self
        known = jax.tree.map(joined, training, self.training, self.held_out)
        return Dataset(training, known.with_other_deals(training), self.skipped, self.repeats, True)

    def notes(self) -> tuple[str, ...]:
        """Return the lines that are shown before the run."""
        lines = [f"Skipped {fault}" for fault in self.skipped[:_FAULTS_SHOWN]]
        if self.inherited:
            lines.append(
                "This run goes on with the games in its checkpoint, and any repeats among them. "
                "Only games of other deals are held out."
            )
        lines.append(
            f"{self.training.games:,} games to train on, {self.held_out.games:,} held out, "
            f"{len(self.skipped):,} skipped; {self.repeats:,} repeats in the files."
        )
        return tuple(lines)

    def facts(self) -> dict[str, Any]:
        """Return the counts and the faults, for a run's summary."""
        return {
            "training": self.training.games,
            "held_out": self.held_out.games,
            "skipped": len(self.skipped),
            "repeats": self.repeats,
            "faults": list(self.skipped[:_FAULTS_KEPT]),
        }


def read_dataset(
    env: Env[Any], config: SupervisedConfig, asker: str, records: Records | None = None
) -> Dataset:
    """Split `records`, or else the games in the files that `config.records` names."""
    skipped: list[str] = []
    if records is None:
        reader = can.require(env, can.Recorded, asker)
        if not all(config.records or [""]):
            raise UserError(f"{asker} needs recorded games: name a file or folder with records=.")
        paths = [user_path(name) for name in config.records]
        records, skipped = reader.read_records(paths, config.skip_invalid)
    training, held_out = (side._replace(repeats=None) for side in records.split(config.held_out))
    repeats = 0 if records.repeats is None else int(records.repeats.sum())
    return Dataset(training, held_out, skipped, repeats)


def _shapes_of_a_game(arrays: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(array)[1:] for name, array in arrays.items()}
