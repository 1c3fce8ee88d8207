"""Runs the benchmarks; `--only gpu` has options of its own. Results of the parts that are not run stay."""

import argparse
import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

import cycling
import decoding
import flagging
import paper_size
import peers
import preparation
import storage
import trained
import training
from measure import ROOT, Result, isolated
from spa_nmt.common.files import atomic
from spa_nmt.pipeline.stages.devices import device_name

COLUMNS = ("work", "value", "unit", "target", "met", "peak_memory_mb", "hardware")
WITH_T5 = (
    "int8-1",
    "int8-2",
    "fp32-1",
    "fp32-2",
    "accuracy",
    "waiting",
    "cycling",
)  # a number is of threads
PARTS = (*WITH_T5, "decode", "train", "store", "trained", "flagging", "text", "scale", "planning")


def lacks(part: str, options: argparse.Namespace) -> str | None:
    if part in WITH_T5 and not (
        options.test and trained.bundle_of(options.t5, peers.STUDENT).exists()
    ):
        return "--test, and a finished --t5"
    for system in {"trained": (trained.SYSTEM,), "flagging": flagging.SYSTEMS}.get(part, ()):
        if not trained.bundle_of(options.experiment, system).exists():
            return f"an --experiment with a bundle of {system}"
    return "--corpus" if part in ("text", "scale") and not options.corpus else None


def with_t5(part: str, folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    contest, (kind, _, threads) = (
        peers.Contest(folder, options.t5, options.test),
        part.partition("-"),
    )
    if kind == "accuracy":
        return peers.accuracy(contest, trained.text_sets(options.t5)[1])
    if kind == "cycling":
        return cycling.run(contest.folder, contest.plain, options.test)
    return getattr(peers, kind)(contest, *map(int, threads))


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--experiment",
        type=Path,
        default=ROOT / "results" / "multi30k",
        help="a finished run of that preset",
    )
    parser.add_argument(
        "--t5",
        type=Path,
        default=ROOT / "results" / "t5_news",
        help="a finished run of that preset",
    )
    parser.add_argument(
        "--test", type=Path, nargs=2, metavar=("ENGLISH", "GERMAN"), help="newstest2014"
    )
    parser.add_argument(
        "--corpus", type=Path, nargs=2, metavar=("SOURCE", "TARGET"), help="for `text` and `scale`"
    )
    parser.add_argument("--output", type=Path, default=ROOT / "results" / "benchmarks.tsv")
    options = parser.parse_args()
    rows = (
        list(csv.DictReader(options.output.read_text().splitlines(), delimiter="\t"))
        if options.output.exists()
        else []
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder, experiment = Path(temporary), options.experiment.resolve()
        if {"decode", "train", "store"} & set(options.only):
            isolated(paper_size.prepare, folder)
        parts = {
            "decode": decoding.run(folder),
            "train": training.run(folder),
            "store": storage.run(folder),
            "trained": trained.run(folder, experiment),
            "flagging": flagging.run(experiment),
            "text": preparation.text(folder, options.corpus),
            "scale": preparation.scale(folder, options.corpus),
            "planning": preparation.planning(folder),
        }
        for part in options.only:
            if missing := lacks(part, options):
                print(f"Skipping `{part}`: it needs {missing}.")
                continue
            rows = [row for row in rows if not row["work"].startswith(f"{part}:")]
            for result in with_t5(part, folder, options) if part in WITH_T5 else parts[part]:
                row = {**vars(result), "value": f"{result.value:.4g}", "met": result.met}
                row |= {"peak_memory_mb": result.peak_memory_mb and round(result.peak_memory_mb)}
                print(*(row[column] or "" for column in COLUMNS[:-1]), sep="\t", flush=True)
                rows.append(row | {"hardware": device_name(torch.device("cpu"))})
            with atomic(options.output) as partial, partial.open("w") as out:
                writer = csv.DictWriter(out, COLUMNS, delimiter="\t", lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)


if __name__ == "__main__":
    main()
