"""How often a change of text is noticed, and how often other years' news is taken for one.

    python benchmarks/changes.py BUNDLE

docs/studies/t5-study.md has the figures.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import inputs
from measure import sized
from source_scores import (
    CALIBRATION,
    CALIBRATION_LINES,
    FOREIGN,
    IN_DOMAIN,
    SHIFTED,
    calibration_texts,
    load,
    measured,
    seven_years,
)
from spa_nmt import Translator
from spa_nmt.tables.grids import pivot
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.change import ChangeWatch, TextChange

LENGTHS = sized((5, 20, 100, 500), small=(20,))  # of the files that are cut from each text
HOST_LINES = sized(1000, small=40)  # of news, into the middle of which other lines are put
INSERTED = sized((20, 100), small=(20,))
MOST_INSERTIONS = sized(25, small=2)
FIRST_UNSEEN = sized(CALIBRATION_LINES, small=0)

Scored = tuple[str, float]  # a line, and its ood_score


def _scored(
    translator: Translator, calibrations: dict[str, Calibration], lines: list[str]
) -> dict[str, list[Scored]]:
    """Returns the lines with their scores, under each calibration."""
    scored: dict[str, list[Scored]] = {name: [] for name in calibrations}
    for records in measured(translator, list(calibrations.values()), lines):
        for (name, calibration), record in zip(calibrations.items(), records, strict=True):
            scored[name].append((record.source, calibration.score(record)))
    return scored


def _change(calibration: Calibration, text: Sequence[Scored]) -> TextChange:
    watch = ChangeWatch(calibration)
    for line, (sentence, score) in enumerate(text, 1):
        watch.add(line, sentence, score)
    return watch.result()


def _cut(text: list[Scored], length: int) -> list[list[Scored]]:
    """Returns consecutive files of this length that do not overlap."""
    return [text[start : start + length] for start in range(0, len(text) - length + 1, length)]


def _share(outcomes: list[bool]) -> str:
    return f"{np.mean(outcomes):.1%} of {len(outcomes)}" if outcomes else ""


def _noticed(calibration: Calibration, text: list[Scored], length: int) -> str:
    return _share([_change(calibration, file).is_noticed for file in _cut(text, length)])


def _located(calibration: Calibration, news: list[Scored], text: list[Scored], length: int) -> str:
    """Puts consecutive lines into news, and counts how often a stretch covers half of them."""
    hosts = _cut(news, HOST_LINES)
    middle = HOST_LINES // 2
    parts = _cut(text, length)
    outcomes = []
    for place, part in enumerate(parts[:: len(parts) // MOST_INSERTIONS + 1]):
        host = hosts[place % len(hosts)]
        change = _change(calibration, [*host[:middle], *part, *host[middle:]])
        covered = sum(
            max(0, min(last, middle + length) - max(first - 1, middle))
            for first, last, _ in change.stretches
        )
        outcomes.append(covered >= length / 2)
    return _share(outcomes)


def _print_tables(name: str, calibration: Calibration, texts: dict[str, list[Scored]]) -> None:
    cells = []
    for title, text in texts.items():
        whole = _change(calibration, text)
        columns = {f"{length} lines": _noticed(calibration, text, length) for length in LENGTHS}
        columns["Whole file's p"] = f"{whole.p_value:.2g}"
        columns["Its stretches"] = str(len(whole.stretches))
        columns["Their sentences"] = str(sum(stretch.sentences for stretch in whole.stretches))
        cells += [((title,), column, value) for column, value in columns.items()]
    print(pivot(f"Noticed, as a whole or in a stretch ({name})", ["Text"], cells).markdown())

    cells = [
        ((path,), f"{length} lines", _located(calibration, texts[IN_DOMAIN], texts[path], length))
        for path in (*SHIFTED, FOREIGN)
        for length in INSERTED
    ]
    print(pivot(f"Located among {HOST_LINES:,} lines of news ({name})", ["Text"], cells).markdown())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", type=Path, help="from English, such as t5-small's")
    translator = load(parser.parse_args().bundle)
    calibrations = {
        name: translator.calibrate(lines, save=False) for name, lines in calibration_texts().items()
    }
    lines_by_title = {"the rest of newstest2013": inputs.lines(CALIBRATION)[FIRST_UNSEEN:]}
    for path in (IN_DOMAIN, "ntrex/ntrex.en", *SHIFTED, FOREIGN):
        lines_by_title[path] = inputs.lines(path)
    scored = {
        title: _scored(translator, calibrations, lines) for title, lines in lines_by_title.items()
    }
    # The broad calibration was drawn from these.
    scored["seven years"] = _scored(translator, {"narrow": calibrations["narrow"]}, seven_years())

    for name, calibration in calibrations.items():
        texts = {title: by_name[name] for title, by_name in scored.items() if name in by_name}
        _print_tables(name, calibration, texts)


if __name__ == "__main__":
    main()
