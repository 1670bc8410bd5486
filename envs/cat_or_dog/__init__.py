"""Cat or dog: signal with a light, or pay to show the pet."""

from .game import CatOrDog, CatOrDogState

__all__ = ["CatOrDog", "CatOrDogState"]
