"""Reading the recorded games that a configuration names."""

from typing import Any

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import user_path

from ._supervised.config import SupervisedConfig
from ._supervised.dataset import Dataset


def dataset(
    env: Env[Any], config: SupervisedConfig, asker: str, records: Records | None = None
) -> Dataset:
    """`records`, or else the games in the files of `config.records`, split for training."""
    skipped: list[str] = []
    if records is None:
        reader = can.require(env, can.Recorded, asker)
        if not all(config.records or [""]):
            raise UserError(f"{asker} needs recorded games: name a file or folder with records=.")
        paths = [user_path(name) for name in config.records]
        records, skipped = reader.read_records(paths, config.skip_invalid)
    return Dataset.of(records, config.held_out, skipped)
