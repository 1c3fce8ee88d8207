"""Two figures of docs/t5-study.md: python benchmarks/distances.py RESULTS IN_DOMAIN OUT_OF_DOMAIN...

First `ood_score` on whole files, and then each student's KU with scales that grow with that score.
"""

import sys
from pathlib import Path

import numpy as np

from spa_nmt import Translator
from spa_nmt.evaluation.detection import auroc
from spa_nmt.records import load_records
from spa_nmt.uncertainty.sequences import beam_weighted

SETS = ("newstest2014", "medline", "rocs_mt", "kftt")
GROWTHS = (0, 0.1, 0.25, 0.5, 1)  # of ln(scale), for each unit of ood_score


def main(results: str, *files: str) -> None:
    translator = Translator.load(Path(results, "bundles/standard/seed1"), precision="int8")
    fitted, scores = translator.calibration, []
    for name in files:
        lines = [line for line in Path(name).read_text().splitlines() if line.strip()]
        scores.append(
            own := np.array(
                [fitted.score(one) for one in translator.scored_records(lines, [""] * len(lines))]
            )
        )
        print(
            f"{name}: {len(own)}, AUROC {auroc(scores[0], own):.1f}, {(own > fitted.threshold).mean():.1%} flagged"
        )
    for system in ("spa_laplace_refit", "spa_head", "high_head"):
        fitted = Translator.load(Path(results, "bundles", system, "seed1")).calibration
        sets = (
            load_records(Path(results, "systems", system, "seed1", f"decode-{name}", "records.npz"))
            for name in SETS
        )
        # To second order, KU grows with the square of the scale.
        parts = [
            np.array(
                [[np.log(beam_weighted(r, "KU_second_order")), 2 * fitted.score(r)] for r in own]
            )
            for own in sets
        ]
        means = [
            np.mean([auroc(parts[0] @ [1, growth], own @ [1, growth]) for own in parts[1:]])
            for growth in GROWTHS
        ]
        print(
            system, *(f"{growth}: {mean:.1f}" for growth, mean in zip(GROWTHS, means, strict=True))
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
