"""What the figures have in common. matplotlib is imported late, because the driver lacks it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spa_nmt.common.files import atomic

Figure = Any  # matplotlib's
Axes = Any

FIGURE_FORMATS = ("pdf", "png")
COLOURS = {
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
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a set's name may hold a dollar sign
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
}


def panels(
    count: int, columns: int = 4, height: float = 2.4, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Returns a new figure and its `count` panels, each `height` inches high."""
    import matplotlib.figure

    matplotlib.rcParams.update(_STYLE)
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    size = (max(6.5, 2.7 * columns + 0.6), rows * height + 0.5)
    figure = matplotlib.figure.Figure(size, layout="constrained")
    all_axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in all_axes[count:]:
        spare.set_visible(False)
    return figure, all_axes[:count]


def draw_intervals(
    axes: Axes,
    heights: Sequence[float],
    estimates: Sequence[tuple[float, float, float]],
    colour: str,
    label: str | None,
) -> None:
    """Draws each estimate (a value, and its interval's two ends) as a dot on a horizontal line."""
    axes.hlines(
        heights, [low for _, low, _ in estimates], [high for _, _, high in estimates], colour, lw=1
    )
    values = [value for value, _, _ in estimates]
    axes.plot(values, heights, "o", ms=3.5, color=colour, label=label)


def name_lines(axes: Axes, names: Sequence[str]) -> None:
    """Labels the heights 0, 1, 2 and so on of `draw_intervals`, from the top down."""
    axes.set(ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), names)
    axes.grid(axis="x", alpha=0.3)


def save(figure: Figure, stem: Path) -> None:
    """Adds one legend for all the panels, and writes the figure in each format."""
    legend: dict[str, Any] = {}
    for axes in figure.axes:
        marks, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, marks, strict=True))
    if legend:
        columns = min(5, len(legend))
        figure.legend(
            legend.values(), legend, loc="outside lower center", ncols=columns, frameon=False
        )
    for suffix in FIGURE_FORMATS:
        # Without its date, the same figure gives the same file.
        metadata = {"CreationDate": None} if suffix == "pdf" else {}
        with atomic(stem.with_suffix(f".{suffix}")) as partial:
            figure.savefig(partial, format=suffix, dpi=130, metadata=metadata)
