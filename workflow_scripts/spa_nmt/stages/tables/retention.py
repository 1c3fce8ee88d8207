"""`retention`, and its histograms."""

from collections.abc import Iterator

import numpy as np

from spa_nmt.evaluation.bleu import Bleu, sentence_chrf
from spa_nmt.evaluation.retention import FRACTIONS, random_curve, rejection_ratio, retention_curve
from spa_nmt.records import Record
from spa_nmt.report.grids import Row
from spa_nmt.stages.tables.detection import all_scores
from spa_nmt.stages.task import Task

# These are scores of the translation with dropout off, so they rank that one.
OF_PLAIN_TRANSLATION = ("beam_score", "sequence_probability")
Curves = dict[str, tuple[np.ndarray, float | None]]  # for each measure, BLEU at each fraction and the PRR


def _curves(records: list[Record], references: list[str], bleu: Bleu, scores: dict[str, np.ndarray]) -> Curves:
    def judged(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return bleu.statistics(texts), sentence_chrf(texts, references)

    returned = judged([record.best.text for record in records])
    plain = judged([r.dropout.plain_text for r in records if r.dropout]) if records[0].dropout else returned
    curves: Curves = {}
    for measure, doubt in {**scores, "oracle": -returned[1]}.items():
        statistics, chrf = plain if measure in OF_PLAIN_TRANSLATION else returned
        curves[measure] = retention_curve(statistics, doubt), rejection_ratio(chrf, doubt)
    return curves | {"random": (random_curve(returned[0]), None)}


def retention(task: Task) -> Iterator[Row]:
    from spa_nmt.report import figures

    scores, panels = all_scores(task), {}
    for dataset, parts in task["mixes"].items():
        texts = [task.text_set(task["references"][part])["references"] for part in parts]
        size = min(map(len, texts))  # equal shares
        references = [reference for own in texts for reference in own[:size]]
        bleu = Bleu(task["language"], references)
        for system, runs in task["systems"].items():
            seeds = []
            for run, own in zip(runs, scores[system], strict=True):
                records = [record for part in parts for record in task.records(run["records"][part])[:size]]
                measures = [name for name in own[parts[0]] if all(name in own[part] for part in parts)]
                joined = {name: np.concatenate([own[part][name][:size] for part in parts]) for name in measures}
                seeds.append(_curves(records, references, bleu, joined))
            panels[dataset, system] = {part: scores[system][0][part] for part in parts}
            for measure in seeds[0]:
                ratios = [ratio for seed in seeds if (ratio := seed[measure][1]) is not None]
                for retained, value in zip(FRACTIONS, np.mean([seed[measure][0] for seed in seeds], 0), strict=True):
                    row = {
                        "system": system,
                        "dataset": dataset,
                        "measure": measure,
                        "retained": retained,
                        "bleu": value,
                    }
                    yield {**row, "prr": np.mean(ratios) if ratios else None}
    widest = max(task["mixes"], key=lambda name: len(task["mixes"][name]))
    shown = {system: parts for (dataset, system), parts in panels.items() if dataset == widest}
    figures.save(figures.histograms(shown), task.root / "figures" / "histograms")
