"""The keys that place a process among those that share a run. SLURM can supply them."""

import dataclasses
import re

from ..errors import UserError
from ..settings import check_settings, setting
from . import slurm


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostSettings:
    """These keys belong to one command. A run does not record them, so it can resume elsewhere."""

    coordinator: str | None = setting(None, "HOST:PORT of process 0; none: found under SLURM")
    processes: int | None = setting(
        None, "Processes that share the run; none: one, or SLURM's tasks", low=1, high=256
    )
    process: int | None = setting(None, "The number of this process, from 0", low=0, high=255)

    def __post_init__(self) -> None:
        check_settings(self)
        port = re.fullmatch(r"\S+:(\d{1,5})", self.coordinator or "any:1")
        if not port or not 0 < int(port[1]) < 2**16:
            raise UserError(f"coordinator must be HOST:PORT, not {self.coordinator!r}.")
        if self.processes and (self.process or 0) >= self.processes:
            raise UserError(f"process={self.process} must be below processes={self.processes}.")

    def wanted(self, devices: int | None) -> int:
        """Return how many processes share the run. SLURM's tasks do if `devices` is above 1."""
        given = [name for name, value in dataclasses.asdict(self).items() if value is not None]
        if self.processes == 1 or not (given or (devices or 1) > 1):
            return 1
        if slurm.tasks() == 1 and 0 < len(given) < 3:
            missing = [name for name in dataclasses.asdict(self) if name not in given]
            raise UserError(f"outside SLURM, {given[0]}= also needs {'= and '.join(missing)}=.")
        return self.processes or slurm.tasks()
