"""Declare Hanabi's options, the sizes that follow from them, and the names of its views.

In shapes, P counts the players, H the cards in a hand, C the colours and R the ranks. A card's id
is `colour * R + rank`, so there are K = C * R ids.
"""

import dataclasses
from typing import Self

from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.settings import check_settings, setting

BASES = ("canonical", "v0", "minimal", "seer", "digest")
MODIFIERS = ("sad", "hide_action", "grouped", "odds", "slots")


@dataclasses.dataclass(frozen=True)
class View:
    """A view has a base and any modifiers. Its name joins them with `+`, as in `v0+sad`."""

    base: str
    sad: bool = False
    hide_action: bool = False
    grouped: bool = False
    odds: bool = False
    slots: bool = False

    @classmethod
    def parse(cls, name: str) -> Self:
        """Return the view called `name`, or raise a `UserError`."""
        base, *modifiers = (part.strip() for part in str(name).lower().split("+"))
        if base in MODIFIERS:
            raise UserError(f"a view starts with its base, as in 'canonical+{name}'.")
        if base not in BASES:
            raise unknown("observation view", base, BASES)
        for modifier in modifiers:
            if modifier not in MODIFIERS:
                raise unknown("observation modifier", modifier, MODIFIERS)
        if base == "digest":  # It has odds of its own, and only one order.
            modifiers = [name for name in modifiers if name not in ("odds", "grouped")]
        if "slots" in modifiers and (base != "digest" or "hide_action" in modifiers):
            raise UserError("+slots needs the view 'digest', with the last move in it.")
        if "odds" in modifiers:
            if base == "minimal":
                raise UserError("+odds needs the hints, which the view 'minimal' leaves out.")
            modifiers.append("grouped")
        return cls(base, **dict.fromkeys(modifiers, True))

    def __str__(self) -> str:
        return "+".join([self.base, *(name for name in MODIFIERS if getattr(self, name))])


@dataclasses.dataclass(frozen=True)
class Options:
    """These are Hanabi's options, under the names that the reference engine gives them."""

    players: int = setting(2, "the number of players", low=2, high=5)
    colors: int = setting(5, "the number of colours", low=1, high=5)
    ranks: int = setting(5, "the number of ranks", low=1, high=5)
    hand_size: int | None = setting(
        None, "cards in a hand; none gives 5 for up to three players, else 4", low=1, high=8
    )
    max_information_tokens: int = setting(8, "hint tokens at the start", low=0, high=100)
    max_life_tokens: int = setting(3, "lives at the start", low=1, high=100)
    random_start_player: bool = setting(False, "draw the first seat, in place of seat 0")
    bomb: int = setting(
        0, "score after the last life: 0 nothing, 1 the points, -1 one less", low=-1, high=1
    )
    max_len: int | None = setting(
        None, "end the game on this move and take back its return; none or negative: no limit"
    )
    observation: str = setting(
        "canonical",
        f"the default view: one of {', '.join(BASES)}, then any of +{', +'.join(MODIFIERS)}",
    )

    def __post_init__(self) -> None:
        check_settings(self)
        if self.max_len == 0:
            raise UserError("max_len must be at least 1, or none or negative for no limit, not 0.")
        # One spelling for each game, so that equal games compare and hash alike.
        object.__setattr__(self, "hand_size", self.slots)
        object.__setattr__(self, "observation", str(View.parse(self.observation)))
        if self.max_len is not None and self.max_len < 0:
            object.__setattr__(self, "max_len", None)
        if self.undealt < 0:
            raise UserError(
                f"{self.players} players with hand_size={self.slots} need "
                f"{self.players * self.slots} cards, but colors={self.colors} and "
                f"ranks={self.ranks} make only {self.deck_size}."
            )

    @property
    def slots(self) -> int:
        """Return H, the number of cards in a full hand."""
        return self.hand_size or (5 if self.players <= 3 else 4)

    @property
    def copies(self) -> tuple[int, ...]:
        """Return how many copies of each rank one colour has."""
        return tuple(3 if r == 0 else 1 if r == self.ranks - 1 else 2 for r in range(self.ranks))

    @property
    def suit_size(self) -> int:
        """Return the number of cards of one colour."""
        return sum(self.copies)

    @property
    def deck_size(self) -> int:
        """Return the number of cards in the game."""
        return self.colors * self.suit_size

    @property
    def undealt(self) -> int:
        """Return the number of cards left to draw after the deal."""
        return self.deck_size - self.players * self.slots

    @property
    def max_score(self) -> int:
        """Return K, the best score, which is also the number of card ids."""
        return self.colors * self.ranks

    @property
    def longest_game(self) -> int:
        """Return the most moves that the rules allow, as each draw pays for at most one hint."""
        return 2 * self.undealt + self.max_information_tokens + self.players

    @property
    def move_limit(self) -> int | None:
        """Return `max_len` if it can cut a game short, and else None."""
        cuts = self.max_len is not None and self.max_len < self.longest_game
        return self.max_len if cuts else None

    @property
    def first_colour_hint(self) -> int:
        """Return the first action that hints a colour. Discards and plays come before it."""
        return 2 * self.slots

    @property
    def first_rank_hint(self) -> int:
        """Return the first action that hints a rank."""
        return self.first_colour_hint + (self.players - 1) * self.colors

    @property
    def no_op(self) -> int:
        """Return the last action, which is the only legal one off turn."""
        return self.first_rank_hint + (self.players - 1) * self.ranks

    def hint_action(self, of_rank: bool, skipped: int, value: int) -> int:
        """Return the action that hints a colour or a rank, passing over `skipped` seats."""
        if of_rank:
            return self.first_rank_hint + skipped * self.ranks + value
        return self.first_colour_hint + skipped * self.colors + value

    def hint_parts(self, action: int) -> tuple[bool, int, int]:
        """Return the arguments for which `hint_action` gives `action`."""
        if action >= self.first_rank_hint:
            return True, *divmod(action - self.first_rank_hint, self.ranks)
        return False, *divmod(action - self.first_colour_hint, self.colors)
