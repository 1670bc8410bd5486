"""Let a policy play in hanabi-learning-environment, the reference engine of Hanabi.

`Agent(policy)` plays in its `rl_env`, and `engine_score(policy, games)` scores a policy there.
`SearchAgent(policy)` also searches. They belong to the game, so the registry loads them.
"""

from .. import registry

Agent = registry.load(f"{registry.HLE_ADAPTER}:Agent")
SearchAgent = registry.load(f"{registry.HLE_ADAPTER}_search:SearchAgent")
engine_score = registry.load(f"{registry.HLE_ADAPTER}:engine_score")
