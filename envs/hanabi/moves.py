"""Encode a move in one word: the face of its card or hint in the low ten bits, then these fields.

Zero stands for "no move yet".
"""

KIND_AT = 10
PLAY, DISCARD, COLOUR_HINT, RANK_HINT = (1 << (KIND_AT + kind) for kind in range(4))
SLOTS_AT = 14  # 8 bits: the slot that was emptied, or those that a hint touched
TARGET_AT = 22  # 3 bits: how many seats after the actor a hint went
RESULT_AT = 25
SCORED, GAINED_TOKEN = 1 << RESULT_AT, 2 << RESULT_AT
