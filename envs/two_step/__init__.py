"""The two-step game tells independent values from joint ones."""

from .game import TwoStep as TwoStep
