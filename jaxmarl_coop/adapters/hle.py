"""Let a policy play in hanabi-learning-environment, the reference engine of Hanabi.

`Agent(policy)` plays in its `rl_env`, and `engine_score(policy, games)` scores a policy there.
Both belong to the game, so they are loaded through the registry.
"""

from .. import registry

_MODULE, _, _ = registry.ADAPTERS["hle"].partition(":")
Agent = registry.load(f"{_MODULE}:Agent")
engine_score = registry.load(f"{_MODULE}:engine_score")
