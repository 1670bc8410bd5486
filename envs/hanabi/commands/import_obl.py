"""The `import-obl` command, which converts a released off-belief-learning checkpoint."""

import dataclasses
from typing import Any

from jaxmarl_coop.cli.arguments import Arguments, Command
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.runner.stopping import deferred_signals
from jaxmarl_coop.settings import setting, user_path


@dataclasses.dataclass(frozen=True)
class Settings:
    out: str | None = setting(
        None, "A new or empty folder, or a new .safetensors file; none: a folder under runs/"
    )


@Command(
    "jaxmarl-coop import-obl FILE [out=FOLDER] [--json]",
    Settings,
    no_words="name the safetensors file to import.",
    max_words=1,
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Turn a released off-belief-learning checkpoint, in safetensors form, into a policy.

    The folder then works wherever a run folder does.
    """
    from jaxmarl_coop._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from jaxmarl_coop.adapters.obl import import_policy
    from jaxmarl_coop.runner.folder import RunFolder

    source, out = arguments.words[0], settings.out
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
