"""The figures."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from spa_nmt.artefacts import FIGURE_FORMATS
from spa_nmt.files import atomic
from spa_nmt.report.grids import Row, distinct, where

matplotlib.rcParams.update(
    {
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "text.parse_math": False,
        "pdf.fonttype": 42,
    }
)
_COLOURS = {
    "TU": "#0072b2",
    "KU": "#d55e00",
    "ood_score": "#009e73",
    "error_score": "#009e73",
    "beam_score": "#999933",
    "sequence_probability": "#cc79a7",
    "bleu_variance": "#882255",
    "unigram_surprisal": "#666666",
    "source_length": "#bbbbbb",
}
_REFERENCES = {"oracle": "--", "random": ":"}
_POSTER = ("beam_score", "sequence_probability", "bleu_variance")


def save(figure: Figure, stem: Path) -> None:
    for suffix in FIGURE_FORMATS:
        with atomic(stem.with_suffix(f".{suffix}")) as partial:
            figure.savefig(
                partial, format=suffix, dpi=130, metadata={"CreationDate": None} if suffix == "pdf" else None
            )


def _panels(count: int, columns: int = 4, height: float = 2.4, **options: Any) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((max(6.5, 2.7 * columns + 0.6), rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.set_visible(False)
    return figure, axes[:count]


def _legend(figure: Figure) -> Figure:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            entries.values(),
            entries.keys(),
            loc="outside lower center",
            ncols=min(5, len(entries)),
            frameon=False,
        )
    return figure


def detection(rows: list[Row]) -> Figure:
    return _aurocs(where(rows, in_domain=rows[0]["in_domain"]), 4)


def overview(rows: list[Row]) -> Figure:
    figure = _aurocs([{**row, "ood": f"Mean of {row['sets']} set(s), {row['lengths']} lengths"} for row in rows], 2)
    figure.set_figwidth(9)
    return figure


def _aurocs(rows: list[Row], columns: int) -> Figure:
    """A panel for each set, with each system's detectors and their intervals."""
    systems, sets = distinct(rows, "system"), distinct(rows, "ood")
    offsets = {"TU": -0.22, "KU": 0, "ood_score": 0.22, "unigram_surprisal": -0.12, "source_length": 0.12}
    figure, panels = _panels(len(sets), columns, height=0.8 + 0.3 * len(systems), sharey=True)
    for axes, name in zip(panels, sets, strict=True):
        for measure, offset in offsets.items():
            if own := where(rows, ood=name, measure=measure):
                places = [systems.index(row["system"]) + offset for row in own]
                axes.hlines(
                    places,
                    *([row[key] for row in own] for key in ("ci_low", "ci_high")),
                    _COLOURS[measure],
                    lw=1,
                )
                axes.plot([row["auroc"] for row in own], places, "o", ms=3.5, color=_COLOURS[measure], label=measure)
        axes.set(title=name, xlabel=f"AUROC against {rows[0]['in_domain']}", ylim=(len(systems) - 0.5, -0.5))
        axes.set_yticks(range(len(systems)), systems)
        axes.grid(axis="x", alpha=0.3)
    return _legend(figure)


def ensemble_size(rows: list[Row]) -> Figure:
    subjects = list(dict.fromkeys((row["metric"], row["dataset"]) for row in rows))
    figure, panels = _panels(len(subjects))
    for axes, (metric, dataset) in zip(panels, subjects, strict=True):
        for number, system in enumerate(distinct(rows, "system")):
            own = where(rows, system=system, metric=metric, dataset=dataset)
            axes.plot(
                [row["members"] for row in own],
                [row["value"] for row in own],
                "o-",
                ms=3,
                color=f"C{number}",
                label=system,
            )
        axes.set(
            title=dataset,
            xlabel="Members",
            ylabel=metric.replace("_", " of ").replace("auroc", "AUROC").replace("bleu", "BLEU"),
        )
        axes.xaxis.get_major_locator().set_params(integer=True)
    return _legend(figure)


def retention(rows: list[Row]) -> Figure:
    systems = distinct(rows, "system")
    subjects = [(dataset, system) for dataset in distinct(rows, "dataset") for system in systems]
    figure, panels = _panels(len(subjects), sharey=True)
    for axes, (dataset, system) in zip(panels, subjects, strict=True):
        own = where(rows, dataset=dataset, system=system)
        measures = _POSTER if where(own, measure="bleu_variance") else ("TU", "KU", "error_score")
        for measure in (*measures, *_REFERENCES):
            if curve := where(own, measure=measure):
                style = {
                    "color": _COLOURS.get(measure, "black"),
                    "ls": _REFERENCES.get(measure, "-"),
                    "lw": 1.2,
                }
                axes.plot([row["retained"] for row in curve], [row["bleu"] for row in curve], label=measure, **style)
        axes.set(title=f"{system}, {dataset}", xlabel="Share retained", ylabel="BLEU")
    return _legend(figure)


def histograms(scores: dict[str, dict[str, dict[str, np.ndarray]]]) -> Figure:
    """From scores by system, set and measure."""
    subjects = []
    for system, sets in scores.items():
        known = next(iter(sets.values()))
        measures = _POSTER if "bleu_variance" in known else ("KU" if "KU" in known else "TU",)
        subjects += [(system, measure) for measure in measures]
    figure, panels = _panels(len(subjects), height=2.0)
    for axes, (system, measure) in zip(panels, subjects, strict=True):
        columns = {name: own[measure] for name, own in scores[system].items()}
        edges = np.histogram_bin_edges(np.concatenate(list(columns.values())).astype(float), 30)
        for name, values in columns.items():
            axes.hist(values, edges, alpha=0.55, label=name)
        axes.set(title=system, xlabel=f"{measure}, negated" if measure in _POSTER[:2] else measure, ylabel="Sentences")
    return _legend(figure)


def training(histories: dict[str, list[dict[str, Any]]]) -> Figure:
    """Each system's learning rate and losses, from the curves of its own jobs, with its snapshots marked."""
    figure, panels = _panels(2 * len(histories), height=2.0)
    for (system, jobs), rates, losses in zip(histories.items(), panels[::2], panels[1::2], strict=True):
        updates = np.array([point for job in jobs for point in job["updates"]]).reshape(-1, 3)
        valid = np.array([point for job in jobs for point in job["validation"]])
        rates.plot(updates[:, 0], updates[:, 1], color="black", lw=1)
        if snapshots := [(job["validation"][-1][0], job["final_rate"]) for job in jobs if job["snapshot"]]:
            rates.plot(*zip(*snapshots, strict=True), "v", color=_COLOURS["KU"], label="snapshot")
        groups = np.array_split(updates, max(1, min(len(updates), 100)))
        losses.plot(
            *np.array([group.mean(0)[::2] for group in groups]).T,
            color=_COLOURS["TU"],
            lw=1,
            label="training loss",
        )
        losses.plot(*valid.T, "o-", ms=2.5, lw=1, color=_COLOURS["ood_score"], label="validation NLL")
        rates.set(title=system, xlabel="Update", ylabel="Learning rate")
        losses.set(title=system, xlabel="Update", ylabel="Nats a token")
    return _legend(figure)
