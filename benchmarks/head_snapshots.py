"""Whether SPA on the reviewer's head chooses a judge's rows better than `risk` does.

    python benchmarks/head_snapshots.py > docs/tables/head_snapshots.tsv

The comparison is cycled on the real errors that it was fitted on, above the shipped encoder. Each
figure is the percentage of the wrong rows that are among those chosen, which no judge can exceed.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

import inputs
import review_sets
from measure import sized
from review import document_counts, percent, report
from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.review.head import SHIPPED, Head
from spa_nmt.review.scale import sigmoid
from spa_nmt.training.reviewer import real_errors
from spa_nmt.training.reviewer.batches import StateStore
from spa_nmt.training.reviewer.datasets import Dataset, divided_by_document
from spa_nmt.training.reviewer.network import Network
from spa_nmt.training.reviewer.objectives import RealErrors
from spa_nmt.training.reviewer.real_error_origins import JudgedPair
from spa_nmt.training.reviewer.training import Lesson, Settings, train
from spa_nmt.training.reviewer.validation import Validation
from spa_nmt.training.reviewer.work import WorkFolder

FITTED_SETS = ("bio_mqm", "mqm_ted_zhen", "demetr")
TESTED_SET = "mqm23_zhen"
CYCLES = 5
CYCLE_UPDATES = sized(300, small=3)
SHARES = (0.1, 0.3, 0.5)  # of the rows, that a judge reads
BY_DISAGREEMENT = 1 / 3  # of those


def knowledge_uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """Returns the mutual information of [snapshots, rows] probabilities of being wrong."""

    def entropy(wrong: np.ndarray) -> np.ndarray:
        both = torch.from_numpy(np.stack([wrong, 1 - wrong]))
        return torch.special.entr(both).sum(0).numpy()

    return entropy(probabilities.mean(0)) - entropy(probabilities).mean(0)


def chosen(share: float, risk: np.ndarray, disagreement: np.ndarray | None = None) -> np.ndarray:
    """Marks the riskiest rows, or fewer of those and then the ones with the most disagreement."""
    if disagreement is not None:
        is_riskiest = chosen((1 - BY_DISAGREEMENT) * share, risk)
        return chosen(share, np.where(is_riskiest, np.inf, disagreement))
    return np.argsort(np.argsort(-risk)) < round(share * len(risk))


def snapshots(network: Network, lesson: Lesson, rows: Validation, folder: Path) -> np.ndarray:
    """Returns each cycle's probability of each row's being wrong."""
    probabilities = []
    for cycle in range(CYCLES):
        settings = Settings(CYCLE_UPDATES, last_share=0.7, seed=cycle)
        train(network, [lesson], settings, folder / f"cycle-{cycle}.pt")
        probabilities.append(sigmoid(rows.logits(network)[:, 0]))
    return np.array(probabilities)


def compare(
    name: str, pairs: Sequence[JudgedPair], risk: np.ndarray, disagreement: np.ndarray
) -> None:
    wrong = np.array([pair.label != "sound" for pair in pairs])
    counts = document_counts(pairs)[:, wrong]
    for share in SHARES:
        alone = percent(chosen(share, risk)[wrong], counts)
        joined = percent(chosen(share, risk, disagreement)[wrong], counts)
        figures = {"risk": alone, "with disagreement": joined, "difference": joined - alone}
        for way, values in figures.items():
            report(name, f"reached by asking {share:.0%}", way, wrong.sum(), values)


def main() -> None:
    torch.set_num_threads(1)
    head = Head.load(SHIPPED)
    fitted = {}
    judged: dict[str, list[JudgedPair]] = {"validation": []}
    for name in FITTED_SETS:
        fitted[name], validated = divided_by_document(
            real_errors.fitting_part(name, inputs.downloader())
        )
        judged["validation"] += [pair for pair in validated if pair.label != "minor"]
    judged[TESTED_SET] = review_sets.real_error_sample(TESTED_SET, 600)

    encoder = SentenceEncoder(depth=head.depth, update=head.update)
    network = Network(encoder.weights, range(head.depth, head.depth))
    network.comparison.load_state_dict(
        {name: torch.from_numpy(array) for name, array in head.comparison.items()}
    )
    with tempfile.TemporaryDirectory() as folder:
        store = StateStore(encoder, head.depth, WorkFolder(Path(folder)))
        rows = Validation(Dataset([], judged=judged), store)
        risk = rows.risks(head.scales["meaning"], rows.logits(network))
        cycled = snapshots(network, Lesson(RealErrors(fitted, store)), rows, Path(folder))
    disagreement = knowledge_uncertainty(cycled)
    print("set", "measure", "chosen_by", "count", "value", "ci_low", "ci_high", sep="\t")
    for name, pairs in judged.items():
        of_set = rows.origins == name
        compare(name, pairs, risk[of_set], disagreement[of_set])


if __name__ == "__main__":
    main()
