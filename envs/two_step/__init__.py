"""The two-step game, which separates independent from joint values."""

from .game import TwoStep, TwoStepState

__all__ = ["TwoStep", "TwoStepState"]
