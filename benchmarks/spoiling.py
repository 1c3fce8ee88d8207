"""Spoils part of a corpus from English, in four of the ways that crawled ones are spoilt."""

import random
from itertools import cycle

import inputs
from inputs import Pair
from spa_nmt.review.sieve import cut_short

SHARE = 0.3
KINDS = ("misaligned", "copied", "cut short", "wrong language")
SOUND = "sound"


def dutch_pairs(generator: random.Random) -> list[Pair]:
    """Returns true translations, so that only their language is wrong: long and short in turn."""
    news, everyday = (
        inputs.pairs(stem, ("en", "nl")) for stem in ("ntrex/ntrex", "tatoeba_ennl/test")
    )
    generator.shuffle(news)
    generator.shuffle(everyday)
    return [pair for both in zip(news, everyday, strict=False) for pair in both]


def spoilt(pairs: list[Pair], seed: int = 1) -> tuple[list[Pair], list[str]]:
    """Returns the corpus with SHARE of its pairs replaced, and the kind of each pair."""
    generator = random.Random(seed)
    dutch = cycle(dutch_pairs(generator))
    corpus = list(pairs)
    kinds = [SOUND] * len(pairs)
    places = generator.sample(range(len(pairs)), round(SHARE * len(pairs)))
    for turn, (place, kind) in enumerate(zip(places, cycle(KINDS))):
        source, target = pairs[place]
        kinds[place] = kind
        if kind == "misaligned":  # with a target that no other pair has any more
            _, lost_target = pairs[places[turn - 1]]
            corpus[place] = source, lost_target
        elif kind == "copied":
            corpus[place] = source, source
        elif kind == "cut short":
            corpus[place] = source, cut_short(target, generator.uniform(0.3, 0.7))
        else:
            corpus[place] = next(dutch)
    return corpus, kinds


def dropped_shares(kinds: list[str], is_dropped: list[bool]) -> dict[str, float]:
    """Returns the percentage that was dropped of each kind, and of all the spoilt pairs."""
    groups = {kind: [kind] for kind in (*KINDS, SOUND)} | {"all spoilt": list(KINDS)}
    shares = {}
    for name, members in groups.items():
        fates = [fate for kind, fate in zip(kinds, is_dropped, strict=True) if kind in members]
        shares[name] = 100 * sum(fates) / len(fates)
    return shares
