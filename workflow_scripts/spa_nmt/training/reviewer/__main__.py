"""Fits the reviewer's head again from public data. It needs the workflow's extra `review`."""

import argparse
import sys
import tempfile
from pathlib import Path

from spa_nmt.common.errors import SpaError, check_number, explain
from spa_nmt.common.locations import cache_root
from spa_nmt.common.progress import log, show_on_terminal
from spa_nmt.corpora.download import Downloader
from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.training.reviewer import datasets, finishing
from spa_nmt.training.reviewer.batches import StateStore
from spa_nmt.training.reviewer.fitting import fit_network
from spa_nmt.training.reviewer.network import UPDATED_LAYERS
from spa_nmt.training.reviewer.sources import RATED_PAIRS
from spa_nmt.training.reviewer.training import Settings
from spa_nmt.training.reviewer.validation import Validation
from spa_nmt.training.reviewer.work import WorkFolder


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser("python -m spa_nmt.training.reviewer", description=__doc__)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="HEAD")
    command.add_argument("--data", type=Path, metavar="DIR", help="local copies of the downloads")
    command.add_argument("--encoder", type=Path, metavar="DIR", help="a copy of LaBSE")
    command.add_argument(
        "--work",
        type=Path,
        metavar="DIR",
        help="keeps 9 GB from which a stopped fit goes on; default: a temporary folder",
    )
    command.add_argument(
        "--updates", type=int, default=Settings.updates, metavar="N", help="of each of two stages"
    )
    command.add_argument("--leave-out", choices=RATED_PAIRS, default="", help="a pair of MLQE-PE")
    return command


def fit(options: argparse.Namespace, work: WorkFolder) -> None:
    depth = UPDATED_LAYERS.start
    store = StateStore(SentenceEncoder(options.encoder, depth=depth), depth, work)
    downloader = Downloader(options.data)
    fit_projects, validation_projects = datasets.projects(downloader)
    data, validation_data = datasets.datasets(fit_projects, validation_projects, downloader)
    data.groups += datasets.stored_machine_groups(fit_projects, work)
    validation = Validation(validation_data, store)
    signals = finishing.model_signals(validation, work)
    settings = Settings(options.updates)
    network, logits = fit_network(
        data.without(options.leave_out), validation, store, UPDATED_LAYERS, settings
    )
    head = finishing.with_scales(network.as_head(), validation, logits, signals)
    head.save(options.output)
    log.info(f"Wrote {options.output}")


def main() -> None:
    options = parser().parse_args()
    check_number("--updates", options.updates, 1, 10**7, whole=True)
    options.output.parent.mkdir(parents=True, exist_ok=True)  # now, and not after two hours
    cache_root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="head-", dir=cache_root()) as temporary:
        folder = options.work or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        fit(options, WorkFolder(folder))


if __name__ == "__main__":
    show_on_terminal()
    try:
        main()
    except (SpaError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")
