"""Let a policy play in hanabi-learning-environment, the reference engine of Hanabi.

`Agent(policy)` plays in its `rl_env`, and `engine_score(policy, games)` scores a policy there.
Both belong to the game, so they are loaded through the registry on first use.
"""

from typing import Any

from .. import registry

__all__ = ["Agent", "engine_score"]  # noqa: F822


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, _ = registry.ADAPTERS["hle"].partition(":")
    return registry.load(f"{module}:{name}")


def __dir__() -> list[str]:
    return __all__
