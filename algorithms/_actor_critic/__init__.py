"""The parts of the actor-critic learners: PPO, A2C and IMPALA."""
