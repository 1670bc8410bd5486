"""Arms is a one-step game in which rules settle some choices, and conventions the others."""

from .game import Arms as Arms
