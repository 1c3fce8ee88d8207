"""How well English-German bundles flag foreign text, and rank damaged translations."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from measure import Result
from spa_nmt.translate.translator import Translator
from trained import bundle_of, named_sets

SYSTEMS = ("standard", "spa_laplace_refit")
# The targets for the percentage of a set that is flagged.
IN_DOMAIN_TARGETS = (">= 3", "<= 8")
OUT_OF_DOMAIN_TARGETS = {"dutch": ">= 95", "news": ">= 90"}

NUMBER = re.compile(r"\b(\d+|zwei|drei|vier|fünf|sechs|sieben|acht|neun|zehn)\b", re.IGNORECASE)
LAST_CLAUSE = re.compile(
    r"""
    (?P<kept> (?:\S+[ ]){2,} \S*[^,\s] )    # three words or more
    (?: , | [ ]und )
    (?: [ ]\S+ ){3,}                        # and three or more that go
    """,
    re.VERBOSE,
)
Damage = Callable[[str, str], str]  # from a source and its reference to a wrong translation


def _another_number(number: re.Match[str]) -> str:
    if number[0].isdecimal():
        return str(int(number[0]) + 1)
    # These are the likeliest numbers, and so the hardest to notice.
    word = "drei" if number[0].lower() == "zwei" else "zwei"
    return word.capitalize() if number[0].istitle() else word


def swapped_number(source: str, reference: str) -> str:
    return NUMBER.sub(_another_number, reference, count=1)


def dropped_clause(source: str, reference: str) -> str:
    """Drops everything from the last comma or "und" on."""
    match = LAST_CLAUSE.fullmatch(reference)
    return f"{match['kept']}." if match else reference


def copied_source(source: str, reference: str) -> str:
    return source


DAMAGES: dict[str, Damage] = {
    "a swapped number": swapped_number,
    "a dropped clause": dropped_clause,
    "the source copied": copied_source,
}


def _percent_flagged(translator: Translator, sources: list[str]) -> float:
    return 100 * float(np.mean([bool(row.flagged) for row in translator.translate(sources)]))


def _noticed(translator: Translator, text: dict[str, list[str]], damage: Damage) -> list[bool]:
    """Returns, for each reference that the damage changes, whether its error_score rises."""
    noticed = []
    for source, reference in zip(text["sources"], text["references"], strict=True):
        damaged = damage(source, reference)
        if damaged != reference:
            sound_row, damaged_row = translator.score([source, source], [reference, damaged])
            noticed.append(sound_row.error_score < damaged_row.error_score)
    return noticed


def run(experiment: Path) -> Iterator[Result]:
    sets = named_sets(experiment)
    test_set = next(iter(sets))
    for system in SYSTEMS:
        translator = Translator.load(bundle_of(experiment, system))
        percent = _percent_flagged(translator, sets[test_set]["sources"])
        for target in IN_DOMAIN_TARGETS:
            yield Result(f"flagging: {system} flags {test_set}", percent, "%", target)
        for name, target in OUT_OF_DOMAIN_TARGETS.items():
            if name in sets:
                percent = _percent_flagged(translator, sets[name]["sources"])
                yield Result(f"flagging: {system} flags {name}", percent, "%", target)
        for name, damage in DAMAGES.items():
            noticed = _noticed(translator, sets[test_set], damage)
            work = f"flagging: {system} ranks the reference above {name}"
            yield Result(work, 100 * float(np.mean(noticed)), f"% of {len(noticed)}", ">= 90")
