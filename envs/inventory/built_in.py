"""The four networks of Kotecha and del Rio Chanona (arXiv:2410.18631)."""

import functools

from .demand import Distribution
from .network import OUTSIDE, Link, Network, Node

_TOP = {0: (1, 2), 1: (3, 4), 2: (5, 6), 3: (7, 8), 4: (9,)}
_18 = _TOP | {5: (10,), 7: (11, 12, 13), 8: (12,), 9: (14,), 10: (15,), 11: (16, 17)}
_18 |= {13: (17,), 14: (17,)}
_24 = _18 | {14: (17, 18), 15: (19,), 16: (20,), 17: (20, 21), 18: (22,), 19: (22, 23)}
CHILDREN: dict[int, dict[int, tuple[int, ...]]] = {
    6: {0: (1, 2), 1: (3, 4), 2: (4, 5)},
    12: _TOP | {5: (10, 11), 9: (11,), 10: (11,)},
    18: _18,
    24: _24,
}
_LEAD_TIMES = (1, 2, 3, 1, 1, 2, 1, 1, 2, 3, 4, 5, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 2, 1)


@functools.cache
def built_in(size: int, initial: int = 30) -> Network:
    """Return the network of `size` nodes, each of which starts with `initial` units."""
    children = CHILDREN[size]
    pairs = [(parent, child) for parent in sorted(children) for child in children[parent]]
    echelons = [0]
    for number in range(1, size):
        echelons.append(echelons[min(parent for parent, child in pairs if child == number)] + 1)
    nodes = tuple(
        Node(
            name=f"node_{number}",
            initial=initial,
            holding_cost=0.5,
            backlog_cost=2.5,
            unit_cost=0.5 * (echelon + 1),
            price=2 * (echelon + 2),
            demand=None if number in children else Distribution("poisson", (5,)),
        )
        for number, echelon in enumerate(echelons)
    )
    links = tuple(Link(*pair, _LEAD_TIMES[pair[1]]) for pair in [(OUTSIDE, 0), *pairs])
    return Network(nodes, links)
