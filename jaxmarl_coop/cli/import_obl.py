"""`jaxmarl-coop import-obl`."""

import dataclasses
from typing import Any

from ..errors import UserError
from ..runner.stopping import deferred_signals
from ..settings import from_values, setting, user_path
from .arguments import Arguments, key_table, refuse_extra

_USAGE = """usage: jaxmarl-coop import-obl FILE [out=FOLDER] [--json]

Turn a released off-belief-learning checkpoint, in safetensors form, into a policy.
The folder then works wherever a run folder does."""


@dataclasses.dataclass(frozen=True)
class _Settings:
    out: str | None = setting(
        None, "A new or empty folder, or a new .safetensors file; none: a folder under runs/"
    )


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Convert one file."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    from .._io.policy_file import FILE_NAME, save_policy
    from ..adapters.obl import import_policy  # Not above: `--help` should not wait for flax.
    from ..runner.folder import RunFolder

    out = from_values(_Settings, arguments.values).out
    if not arguments.words:
        raise UserError("name the safetensors file to import.")
    source, *extra = arguments.words
    refuse_extra(extra)
    policy = import_policy(source)
    with deferred_signals():  # All that is left is to write, so a signal lets that end.
        if out and out.lower().endswith(".safetensors"):
            if (file := user_path(out)).exists():
                raise UserError(f"{file} exists already. Choose another out=.")
            save_policy(policy, file)
        else:
            folder = RunFolder.new(out, user_path(source).stem)
            with folder.claimed():
                save_policy(policy, file := folder.path / FILE_NAME)
        print(f"Saved the policy in {file}", file=arguments.stream)
    return {"policy": str(file)}
