"""In cat or dog, a player either signals her pet with a light or pays to show it."""

from .game import CatOrDog as CatOrDog
