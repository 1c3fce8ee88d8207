"""What `data.filter` did to the corpus, as the report shows it."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from spa_nmt.corpora.cutting import length_name
from spa_nmt.review.findings import shortened
from spa_nmt.tables.figures import Figure, panels
from spa_nmt.tables.grids import Grid

BINS = 50  # of the histogram, from 0 to 1
MOST_CHARACTERS = 300  # of an example's text
# A class of lengths draws a warning if it keeps less than this part of the share that all keep,
LEAST_KEPT_PART = 0.5
LEAST_CLASS_SHARE = 0.02  # and holds so much of the corpus.
_KEPT_COLOUR = "#0072b2"
_DROPPED_COLOUR = "#d55e00"


class Example(NamedTuple):
    source: str
    translation: str
    risk: float
    codes: str


def _shown(text: str) -> str:
    return shortened(text, MOST_CHARACTERS)


@dataclass
class FilterSummary:
    """The counts by risk and by length are those of the pairs that could be judged."""

    threshold: float  # the reviewer marks a pair whose risk is higher
    bases: dict[str, int]  # the pairs, by who gave them their risk or why they have none
    codes: dict[str, int]  # the pairs with each finding, the commonest first
    kept_by_risk: list[int]
    dropped_by_risk: list[int]
    kept_by_length: list[int]
    dropped_by_length: list[int]
    worst_kept: list[Example]
    best_dropped: list[Example]
    worst_dropped: list[Example]

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def _kept(self) -> int:
        return sum(self.kept_by_length)

    @property
    def _judged(self) -> int:
        return self._kept + sum(self.dropped_by_length)

    def _lengths(self) -> list[tuple[str, int, int]]:
        """Returns the name, the pairs and the kept pairs of each class that has any."""
        counts = enumerate(zip(self.kept_by_length, self.dropped_by_length, strict=True))
        return [
            (length_name(index), kept + dropped, kept)
            for index, (kept, dropped) in counts
            if kept + dropped
        ]

    def sentence(self) -> str:
        pairs = self._judged + self.bases.get("unjudged", 0)
        return f"The filter keeps {self._kept:,} of {pairs:,} pairs ({self._kept / pairs:.1%})."

    def warnings(self) -> list[str]:
        least_share = LEAST_KEPT_PART * self._kept / self._judged
        return [
            f"WARNING: data.filter keeps only {kept:,} of the {pairs:,} pairs whose source has "
            f"{name} word(s). If those in dropped.tsv are sound, the model will lack their like."
            for name, pairs, kept in self._lengths()
            if pairs >= LEAST_CLASS_SHARE * self._judged and kept < int(least_share * pairs)
        ]

    def grids(self) -> list[Grid]:
        bases = [[basis, f"{count:,}"] for basis, count in sorted(self.bases.items())]
        lengths = [
            [name, f"{pairs:,}", f"{kept:,}", f"{kept / pairs:.1%}"]
            for name, pairs, kept in self._lengths()
        ]
        codes = [[code, f"{count:,}"] for code, count in self.codes.items()]
        grids = [
            Grid(self.sentence(), ["Basis of the risk", "Pairs"], bases),
            Grid("The mix of lengths", ["Source words", "Pairs", "Kept", "Share"], lengths),
            Grid("Findings, in all pairs", ["Code", "Pairs"], codes),
        ]
        return [grid for grid in grids if grid.rows]

    def examples(self) -> dict[str, list[Example]]:
        """Returns them under their titles, with long texts cut short."""
        by_title = {
            "Kept, with the highest risks": self.worst_kept,
            "Dropped, with the lowest risks": self.best_dropped,
            "Dropped, with the highest risks": self.worst_dropped,
        }
        return {
            title: [
                Example(_shown(source), _shown(translation), risk, codes)
                for source, translation, risk, codes in examples
            ]
            for title, examples in by_title.items()
            if examples
        }

    def figure(self) -> Figure:
        figure, (axes,) = panels(1)
        starts = np.arange(BINS) / BINS
        bars: dict[str, Any] = {"width": 1 / BINS, "align": "edge"}
        axes.bar(starts, self.kept_by_risk, color=_KEPT_COLOUR, label="kept", **bars)
        bars["bottom"] = self.kept_by_risk
        axes.bar(starts, self.dropped_by_risk, color=_DROPPED_COLOUR, label="dropped", **bars)
        axes.axvline(
            self.threshold, color="#666666", lw=1, ls=":", label="the reviewer's threshold"
        )
        axes.use_sticky_edges = False  # or the highest bar would touch the top
        axes.set(ylim=(0, None), xlim=(0, 1), xlabel="Risk", ylabel="Pairs")
        return figure
