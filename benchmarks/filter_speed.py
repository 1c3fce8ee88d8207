"""Times the corpus's filter on one core, and counts what it drops of pairs that were spoilt.

    python benchmarks/filter_speed.py --peer PYTHON

That Python runs opusfilter_peer.py on the same pairs. Every filter drops its worst 30%.
"""

import argparse
import json
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

import inputs
import spoiling
from inputs import Pair
from measure import IS_SMALL, output_of, sized
from spa_nmt.corpora.cutting import Cut, drops_to_keep, empty_census, group_of, level_of
from spa_nmt.pipeline.plan.filter_jobs import SAMPLE_PAIRS
from spa_nmt.review.codes import MEANING_CODES
from spa_nmt.review.sieve import Judgement, Sieve
from spa_nmt.segments.words import count_words

TIMED_PAIRS = sized(300, small=20)
WARMING_PAIRS = sized(100, small=5)
LEAST_WORDS = 4  # of a catalogue's message; a shorter one can hardly be cut short
LOCALES = ("ja", "ar", "hi")


def corpora() -> Iterator[tuple[str, str, list[Pair]]]:
    """Yields the name, the target language and the pairs of each. Nothing was tuned on them."""
    yield "captions", "de", inputs.training_captions()
    if IS_SMALL:
        return
    yield "news", "de", inputs.pairs(inputs.NEWS)
    yield "news", "ru", inputs.pairs("newstest_enru/newstest2019", ("en", "ru"))
    for locale, catalogue in inputs.catalogues(LOCALES).items():
        pairs = [
            (" ".join(message.split()), " ".join(translation.split()))
            for message, translation in catalogue.items()
            if count_words(message) >= LEAST_WORDS and translation not in ("", message)
        ]
        yield "software", locale, pairs


def our_drops(pairs: list[Pair], judgements: list[Judgement], threshold: float) -> list[bool]:
    census = empty_census()
    cells = {}
    for place, ((source, _), (risk, codes, _)) in enumerate(zip(pairs, judgements, strict=True)):
        if risk is not None:
            group = group_of(count_words(source), has_fault=not MEANING_CODES.issuperset(codes))
            cells[place] = group, level_of(risk)
            census[cells[place]] += 1
    kept_count = round((1 - spoiling.SHARE) * len(pairs))
    cut = Cut(census, drops_to_keep(census, kept_count, threshold))
    return [place not in cells or cut.drops(*cells[place]) for place in range(len(pairs))]


def row(name: str, way: str, kinds: list[str], drops: list[bool], seconds: float) -> dict[str, Any]:
    shares = spoiling.dropped_shares(kinds, drops)
    return {"corpus": name, "filter": way, "pairs/s": len(kinds) / seconds, **shares}


def our_rows(
    name: str, language: str, sample: list[Pair], pairs: list[Pair], kinds: list[str], whole: bool
) -> Iterator[dict[str, Any]]:
    sieve = Sieve(("en", language), threads=1)
    ways = {"ours": sieve.fit(sample)} | ({"ours, no first pass": None} if whole else {})
    for way, fitted in ways.items():
        sieve = Sieve(("en", language), threads=1)  # which remembers no text's states
        sieve.judge(sample[:WARMING_PAIRS], fitted)
        started = time.process_time()
        judgements = sieve.judge(pairs, fitted)
        seconds = time.process_time() - started
        drops = our_drops(pairs, judgements, sieve.threshold)
        settled = 100 * np.mean([judgement.is_estimate for judgement in judgements])
        yield row(name, way, kinds, drops, seconds) | {"settled": settled}


def peer_rows(
    python: Path, timed: dict[str, tuple[list[Pair], list[str]]]
) -> Iterator[dict[str, Any]]:
    """LaBSE sees no fault in a copy or a language, so its second row is without those pairs."""
    given = json.dumps({name: pairs for name, (pairs, _) in timed.items()})
    script = Path(__file__).with_name("opusfilter_peer.py")
    for name, result in json.loads(output_of([python, script], input=given)).items():
        _, kinds = timed[name]
        cosines = np.array(result["cosines"])
        is_known = np.isin(kinds, ["copied", "wrong language"])
        ways = {"OpusFilter": cosines, "OpusFilter, helped": np.where(is_known, -1, cosines)}
        for way, scores in ways.items():
            drops = scores.argsort().argsort() < round(spoiling.SHARE * len(kinds))
            yield row(name, way, kinds, drops.tolist(), result["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="a Python that has OpusFilter")
    parser.add_argument("--whole", action="store_true", help="also judge with no first pass")
    options = parser.parse_args()
    rows = []
    timed = {}
    for text, language, pairs in corpora():
        name = f"{text}, en-{language}"
        random.Random(0).shuffle(pairs)
        count = min(TIMED_PAIRS, len(pairs) // 2)
        timed[name] = spoiling.spoilt(pairs[:count])
        sample, _ = spoiling.spoilt(pairs[count : count + SAMPLE_PAIRS], seed=2)
        rows += our_rows(name, language, sample, *timed[name], options.whole)
    if options.peer:
        rows += peer_rows(options.peer, timed)
    rows.sort(key=lambda row: list(timed).index(row["corpus"]))
    print(tabulate(rows, "keys", "pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
