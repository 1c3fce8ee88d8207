"""How well the bundles of an English-German experiment flag foreign text and rank damaged translations."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from measure import Result
from spa_nmt.translate.translator import Translator
from trained import bundle_of, named_sets

NUMBERS = ("zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun", "zehn")
SYSTEMS = ("standard", "spa_laplace_refit")
FLAGGED = {"dutch": ">= 95", "news": ">= 90"}


def swapped_number(source: str, reference: str) -> str:
    def other(found: re.Match[str]) -> str:
        if found[0].isdecimal():
            return str(int(found[0]) + 1)
        word = (
            "drei" if found[0].lower() == "zwei" else "zwei"
        )  # the likeliest numbers, so the hardest to notice
        return word.capitalize() if found[0].istitle() else word

    return re.sub(rf"\b(\d+|{'|'.join(NUMBERS)})\b", other, reference, count=1, flags=re.IGNORECASE)


def dropped_clause(source: str, reference: str) -> str:
    """Everything from the last comma or "und" on, if three words go and three stay."""
    found = re.fullmatch(r"((?:\S+ ){2,}\S*[^,\s])(?:,| und)(?: \S+){3,}", reference)
    return f"{found[1]}." if found else reference


DAMAGE: dict[str, Callable[[str, str], str]] = {
    "a swapped number": swapped_number,
    "a dropped clause": dropped_clause,
    "the source copied": lambda source, reference: source,
}


def cases(
    text: dict[str, list[str]], damage: Callable[[str, str], str]
) -> list[tuple[str, str, str]]:
    triples = (
        (s, r, damage(s, r)) for s, r in zip(text["sources"], text["references"], strict=True)
    )
    return [
        (source, reference, damaged)
        for source, reference, damaged in triples
        if damaged != reference
    ]


def run(experiment: Path) -> Iterator[Result]:
    sets = named_sets(experiment)
    test = next(iter(sets))
    for system in SYSTEMS:
        translator = Translator.load(bundle_of(experiment, system))
        for name in (test, *(name for name in FLAGGED if name in sets)):
            share = 100 * np.mean(
                [bool(row.flagged) for row in translator.translate(sets[name]["sources"])]
            )
            for target in (">= 3", "<= 8") if name == test else (FLAGGED[name],):
                yield Result(f"flagging: {system} flags {name}", share, "%", target)
        for name, damage in DAMAGE.items():
            sources, *both = zip(*cases(sets[test], damage), strict=True)
            good, bad = (
                np.array([row.error_score for row in translator.score(sources, texts)])
                for texts in both
            )
            unit = f"% of {len(sources)}"
            yield Result(
                f"flagging: {system} ranks the reference above {name}",
                100 * (good < bad).mean(),
                unit,
                ">= 90",
            )
