"""Trains on Multi30k as it is and with 30% of its pairs spoilt, each with and without the filter.

    python benchmarks/filter_study.py FOLDER

It resumes in that folder, and prints the tables of docs/filtering.md.
"""

import argparse
import math
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from tabulate import tabulate

import inputs
import spoiling
from inputs import Pair
from measure import spa, write_lines
from spa_nmt.documents.reader import read_lines
from spa_nmt.evaluation.bleu import Bleu, from_sums
from spa_nmt.evaluation.bootstrap import interval, resample_counts

RESAMPLES = 1000


class Experiment(NamedTuple):
    corpus: str
    keep: float | None = None
    trains_longer: bool = False  # so that it makes as many updates as it would without the filter

    def schedule(self, epochs: int) -> dict[str, float]:
        passes = epochs / self.keep if self.keep and self.trains_longer else epochs
        return {"epochs": math.ceil(passes), "epoch_share": round(passes / math.ceil(passes), 3)}


EXPERIMENTS = {
    "clean": Experiment("clean"),
    "spoilt": Experiment("spoilt"),
    "spoilt_filtered": Experiment("spoilt", keep=0.7, trains_longer=True),
    "clean_filtered": Experiment("clean", keep=0.95),
}


def write_corpus(folder: Path, name: str, pairs: list[Pair]) -> None:
    for language, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        write_lines(folder / f"{name}.{language}", list(lines))


def sides(name: str) -> dict[str, str]:
    return {"source": f"{name}.en", "target": f"{name}.de"}


def run(name: str, target: str, options: argparse.Namespace) -> None:
    experiment = EXPERIMENTS[name]
    data: dict[str, Any] = {
        "train": sides(experiment.corpus),
        "valid": sides("valid"),
        "test": {"test": sides("test")},
    }
    if experiment.keep:
        data["filter"] = {"keep": experiment.keep}
    config = {
        "name": name,
        "source_lang": "en",
        "target_lang": "de",
        "data": data,
        "training": {"precision": options.precision},
        "systems": {"standard": experiment.schedule(options.epochs)},
        "compare": ["standard"],
        "tables": ["quality"],
    }
    (options.folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
    spa(options.folder, "run", target, "--cores=1", "--configfile", f"{name}.yaml")


def print_drops(folder: Path, corpus: list[Pair], kinds: list[str]) -> None:
    """The kept pairs are in the corpus's order, so walking along both shows which are gone."""
    text = folder / "results" / "spoilt_filtered" / "data" / "train-text"
    kept = zip(read_lines(text / "source.txt"), read_lines(text / "target.txt"), strict=True)
    next_kept = next(kept)
    is_dropped = []
    for pair in corpus:
        is_dropped.append(pair != next_kept)
        if pair == next_kept:
            next_kept = next(kept, None)
    assert next_kept is None, "a kept pair is not in the corpus"
    shares = spoiling.dropped_shares(kinds, is_dropped)
    print(tabulate([{"": "Dropped, %", **shares}], "keys", "pipe", floatfmt=".1f"), end="\n\n")


def print_bleu(folder: Path, references: list[str]) -> None:
    bleu = Bleu("de", references)
    counts = resample_counts(len(references), RESAMPLES)
    scores = {}
    for name in EXPERIMENTS:
        path = folder / "results" / name / "hypotheses" / "standard" / "seed1" / "test.txt"
        scores[name] = from_sums(counts @ bleu.statistics(list(read_lines(path))))

    def shown(values: Any) -> str:
        low, high = interval(values)
        return f"{values[0]:.1f} ({low:.1f}, {high:.1f})"

    rows = [[name, shown(own), shown(own - scores["clean"])] for name, own in scores.items()]
    print(tabulate(rows, ["Corpus", "BLEU", "Against clean"], "pipe"))
    cost = scores["clean"] - scores["spoilt"]
    if cost.all():
        won_back = 100 * (scores["spoilt_filtered"] - scores["spoilt"]) / cost
        print(f"\nWon back, %: {shown(won_back)}")
    print(bleu.signature)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--precision", default="fp32", help="bf16 is quicker on some processors")
    parser.add_argument("--no-training", action="store_true", help="only count what is dropped")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    clean = inputs.training_captions()
    corpus, kinds = spoiling.spoilt(clean)
    test = inputs.pairs(inputs.CAPTIONS)
    texts = {"clean": clean, "spoilt": corpus, "valid": inputs.pairs("multi30k/val"), "test": test}
    for name, pairs in texts.items():
        write_corpus(folder, name, pairs)

    run("spoilt_filtered", "filter", options)
    print_drops(folder, corpus, kinds)
    if not options.no_training:
        for name in EXPERIMENTS:
            run(name, "hypotheses", options)
        print_bleu(folder, [reference for _, reference in test])


if __name__ == "__main__":
    main()
