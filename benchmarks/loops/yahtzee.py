"""Solitaire Yahtzee as a Numba loop, which keeps only the values between turns.

usage: yahtzee.py BOXES
"""

import itertools
import sys

import numpy as np
from numba import njit, prange

boxes = int(sys.argv[1])
hands = sorted(
    (h for h in itertools.product(range(6), repeat=6) if sum(h) <= 5), key=sum, reverse=True
)  # 252 full ones first
number = {hand: n for n, hand in enumerate(hands)}


def near(step):
    return np.array(
        [[number.get((*h[:f], h[f] + step, *h[f + 1 :]), n) for f in range(6)] for n, h in enumerate(hands)]
    )


def scores(hand, joker):
    pips, most = sum((f + 1) * n for f, n in enumerate(hand)), max(hand)

    def run(n):
        return joker or any(all(hand[f : f + n]) for f in range(7 - n))

    house = joker or (most == 3 and 2 in hand)
    return [(f + 1) * n for f, n in enumerate(hand)] + [
        pips * (most >= 3),
        pips * (most >= 4),
        25 * house,
        30 * run(4),
        40 * run(5),
        pips,
        50 * (most == 5),
    ]


points = np.array([[scores(hand, joker) for hand in hands[:252]] for joker in (False, True)])
five = np.array([hand.index(5) if 5 in hand else -1 for hand in hands[:252]])
possible = np.zeros((64, 64), np.bool_)  # the upper totals that can go with the open upper boxes
possible[63, 0] = True
for mask, face, count in itertools.product(range(63, 0, -1), range(6), range(6)):
    if mask >> face & 1:
        possible[mask ^ 1 << face, np.minimum(np.flatnonzero(possible[mask]) + count * (face + 1), 63)] = True


@njit(parallel=True, cache=True)
def turns(values, masks, boxes, points, five, more, fewer, possible):
    for job in prange(len(masks)):
        mask, worth = masks[job], np.empty(462)
        filled = boxes == 13 and not mask >> 12
        for upper in np.flatnonzero(possible[mask & 63]):
            for bonus in range(1 + filled):
                for hand in range(252):
                    extra, best = filled and five[hand] >= 0, 0.0
                    joker = int(extra and not mask >> five[hand] & 1)
                    for box in range(boxes):
                        if mask >> box & 1:
                            got = points[joker, hand, box]
                            total = min(upper + got, 63) if box < 6 else upper
                            best = max(
                                best,
                                got
                                + 35 * (upper < 63 == total)
                                + values[mask ^ 1 << box, total, bonus | (box == 12 and got > 0)],
                            )
                    worth[hand] = best + 100 * (extra and bonus)
                for roll in range(3):
                    for kept in range(252, 462):
                        mean = 0.0
                        for face in range(6):
                            mean += worth[more[kept, face]]
                        worth[kept] = mean / 6
                    for kept in range(460 if roll < 2 else -1, -1, -1):
                        for face in range(6):
                            worth[kept] = max(worth[kept], worth[fewer[kept, face]])
                values[mask, upper, bonus] = worth[461]


values = np.zeros((1 << boxes, 64, 2))
for count in range(1, boxes + 1):
    masks = np.random.default_rng(0).permutation([mask for mask in range(1 << boxes) if mask.bit_count() == count])
    turns(values, masks, boxes, points, five, near(1), near(-1), possible)
print(values[-1, 0, 0])
