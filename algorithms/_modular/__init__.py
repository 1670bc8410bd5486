"""The parts of modular policies, which build on those of the actor-critic."""
