"""The actor-critic core, behind PPO, A2C and IMPALA."""
