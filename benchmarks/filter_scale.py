"""Times `spa run filter` on a corpus and on ten times as much, and then with another limit.

The corpus is Tatoeba's English and Russian, over and over. Nothing is remembered for so long that
a pair's second turn would be cheaper than its first.
"""

import tempfile
from itertools import cycle, islice
from pathlib import Path

import yaml
from tabulate import tabulate

import inputs
from measure import sized, spa, write_lines

SIZES = sized((20_000, 200_000), small=(30,))
LANGUAGES = ("en", "ru")


def timed(folder: Path, keep: float) -> tuple[float, float]:
    """One job reviews all the pairs, so that its memory shows whether that grows with them."""
    files = {"source": "en", "target": "ru"}
    few = {**files, "lines": [1, 20]}
    data = {"train": files, "valid": few, "test": {"test": few}, "shards": 1}
    config = {
        "name": "scale",
        "source_lang": "en",
        "target_lang": "ru",
        "data": {**data, "filter": {"keep": keep}},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return spa(folder, "run", "filter", "--cores=1")


def main() -> None:
    pairs = inputs.pairs("tatoeba_enru/all", LANGUAGES)
    rows = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for side, language in enumerate(LANGUAGES):
                write_lines(folder / language, [pair[side] for pair in islice(cycle(pairs), size)])
            rows.append([size, *timed(folder, 0.8), *timed(folder, 0.9)])
    header = ["Pairs", "CPU-seconds", "Peak MB", "Another limit, CPU-seconds", "Its peak MB"]
    print(tabulate(rows, header, "pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
