"""Let a policy play in hanabi-learning-environment, the reference engine of Hanabi.

`Agent(policy)` plays in its `rl_env`, and `engine_score(policy, games)` scores a policy there.
Both belong to the game, so they are loaded through the registry.
"""

from .. import registry

Agent = registry.load(f"{registry.HLE_ADAPTER}:Agent")
engine_score = registry.load(f"{registry.HLE_ADAPTER}:engine_score")
