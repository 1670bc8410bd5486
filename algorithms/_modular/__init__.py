"""Modular policies, on the actor-critic core."""
