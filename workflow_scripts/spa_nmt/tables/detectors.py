"""Every detector's scores, which several tables are made from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spa_nmt.evaluation.bootstrap import interval, paired
from spa_nmt.review.error_score import error_scorer
from spa_nmt.tables.figures import COLOURS, panels
from spa_nmt.tables.grids import distinct, where
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import BASELINE
from spa_nmt.uncertainty.calibration import load_fitted
from spa_nmt.uncertainty.scores import Scores, doubts
from spa_nmt.uncertainty.sequences import Context

TRIVIAL = "trivial"  # the name in the tables of the detectors that need no model
AllScores = dict[str, list[dict[str, Scores]]]  # by system, seed and set


def score_inputs(experiment: Experiment, sets: dict[str, Any]) -> Inputs:
    """What `all_scores` reads, for these texts by name."""

    def run(model: Any) -> Inputs:
        records = {
            name: experiment.models.records(model, name, text) for name, text in sets.items()
        }
        return {"records": records, "calibration": experiment.models.calibration(model)}

    return {
        "systems": {name: list(map(run, experiment.runs(name))) for name in experiment.compare},
        "plugins": [
            plugin["sha256"] for plugin in experiment.config["plugins"] if plugin["measure"]
        ],
        "corpus": experiment.data.corpus,
        **experiment.evaluation("beam_temperature", "bootstrap"),
    }


def run_scores(task: Task, run: dict[str, Any]) -> dict[str, Scores]:
    """By set. A run without a calibration gets the token measures alone."""
    context, kinds = Context(task["beam_temperature"]), ["token"]
    if "calibration" in run:
        languages = task.config["source_lang"], task.config["target_lang"]
        context = Context(
            context.temperature,
            *load_fitted(task.path(run["calibration"])),
            error_score=error_scorer(languages),
        )
        kinds += ["decoding", "plugin", "score"]
    return {
        name: doubts(task.records(ref), context, *kinds) for name, ref in run["records"].items()
    }


def all_scores(task: Task) -> AllScores:
    task.load_plugins()
    scores = {
        system: [run_scores(task, run) for run in runs] for system, runs in task["systems"].items()
    }
    sets = next(iter(task["systems"].values()))[0]["records"]
    context = Context(unigrams=task.unigrams(), unknown=task.tokenizer().special.unknown)
    return scores | {
        TRIVIAL: [
            {name: doubts(task.records(ref), context, "trivial") for name, ref in sets.items()}
        ]
    }


def shared_measures(runs: list[dict[str, Scores]], sets: Sequence[str]) -> list[str]:
    return [
        name for name in runs[0][sets[0]] if all(name in run[key] for run in runs for key in sets)
    ]


def auroc_columns(
    aurocs: dict[tuple[str, str], np.ndarray], system: str, measure: str
) -> dict[str, Any]:
    """One detector's AUROC, its interval and its lead over the deep ensemble, from every detector's resamples."""
    own = aurocs[system, measure]
    # The ensemble has no second-order KU, and the papers' figure to beat is its KU.
    rival = (BASELINE, "KU" if measure == "ood_score" else measure.removesuffix("_second_order"))
    return {
        "system": system,
        "measure": measure,
        "auroc": own[0],
        **dict(zip(("ci_low", "ci_high"), interval(own), strict=True)),
        **(paired(own, aurocs[rival]) if rival in aurocs and rival != (system, measure) else {}),
    }


def auroc_figure(groups: list[tuple[str, list[Any]]], columns: int) -> Any:
    """A panel for each titled group of rows, with each system's detectors and their intervals."""
    systems = distinct((row for _, rows in groups for row in rows), "system")
    offsets = {
        "TU": -0.22,
        "KU": 0,
        "ood_score": 0.22,
        "unigram_surprisal": -0.12,
        "source_length": 0.12,
    }
    figure, every = panels(len(groups), columns, height=0.8 + 0.3 * len(systems), sharey=True)
    for axes, (title, rows) in zip(every, groups, strict=True):
        for measure, offset in offsets.items():
            if own := where(rows, measure=measure):
                places = [systems.index(row.system) + offset for row in own]
                axes.hlines(
                    places,
                    [row.ci_low for row in own],
                    [row.ci_high for row in own],
                    COLOURS[measure],
                    lw=1,
                )
                axes.plot(
                    [row.auroc for row in own],
                    places,
                    "o",
                    ms=3.5,
                    color=COLOURS[measure],
                    label=measure,
                )
        axes.set(
            title=title,
            xlabel=f"AUROC against {rows[0].in_domain}",
            ylim=(len(systems) - 0.5, -0.5),
        )
        axes.set_yticks(range(len(systems)), systems)
        axes.grid(axis="x", alpha=0.3)
    return figure
