"""Runs the benchmarks on one thread. Rows of the parts that are not run stay in the results as they are."""

import argparse
import csv
import tempfile
from pathlib import Path

import torch

import decoding
import flagging
import paper_size
import preparation
import storage
import trained
import training
from measure import ROOT, isolated
from spa_nmt.common.files import atomic
from spa_nmt.pipeline.stages.devices import device_name

COLUMNS = ("work", "value", "unit", "target", "met", "peak_memory_mb", "hardware")
PARTS = ("decode", "train", "store", "trained", "flagging", "text", "scale", "planning")


def lacks(part: str, options: argparse.Namespace) -> str | None:
    for system in {"trained": (trained.SYSTEM,), "flagging": flagging.SYSTEMS}.get(part, ()):
        if not trained.bundle_of(options.experiment, system).exists():
            return f"an --experiment with a bundle of {system}"
    return "--corpus" if part in ("text", "scale") and not options.corpus else None


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--experiment", type=Path, default=ROOT / "results" / "multi30k", help="a finished run of that preset"
    )
    parser.add_argument("--corpus", type=Path, nargs=2, metavar=("SOURCE", "TARGET"), help="for `text` and `scale`")
    parser.add_argument("--output", type=Path, default=ROOT / "results" / "benchmarks.tsv")
    options = parser.parse_args()
    rows = (
        list(csv.DictReader(options.output.read_text().splitlines(), delimiter="\t")) if options.output.exists() else []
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
            for result in parts[part]:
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
