"""What the figures have in common. matplotlib is imported late, because the driver lacks it."""

import math
from pathlib import Path
from typing import Any

from spa_nmt.common.files import atomic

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


def save(figure: Any, stem: Path) -> None:
    """With one legend for all panels."""
    entries = {
        name: mark
        for axes in figure.axes
        for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=min(5, len(entries)),
            frameon=False,
        )
    for suffix in FIGURE_FORMATS:
        with atomic(stem.with_suffix(f".{suffix}")) as partial:
            figure.savefig(
                partial,
                format=suffix,
                dpi=130,
                metadata={"CreationDate": None} if suffix == "pdf" else {},
            )


def panels(
    count: int, columns: int = 4, height: float = 2.4, **options: Any
) -> tuple[Any, list[Any]]:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    rcParams.update({"text.parse_math": False, "pdf.fonttype": 42})
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((max(6.5, 2.7 * columns + 0.6), rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.set_visible(False)
    return figure, axes[:count]
