"""A table's long TSV, and its grid in the papers' shape as Markdown and LaTeX."""

import csv
import re
from pathlib import Path
from typing import Any

from spa_nmt.files import atomic, write_text
from spa_nmt.report.grids import GRIDS, Grid, Row

_PAIRED = "vs_deep_ensemble vs_ci_low vs_ci_high p_value"
COLUMNS = {
    "quality": "system test_set params k training_time bleu bleu_2std cross_bleu signature ci_low ci_high "
    f"{_PAIRED} seeds in_training device_hours devices",
    "diversity": "teacher test_set teacher_bleu student_bleu difference cross_bleu student",
    "detection": f"system in_domain ood measure auroc auroc_2std ci_low ci_high fpr95 {_PAIRED} "
    "in_domain_mean ood_mean ood_sentences",
    "overview": f"system in_domain lengths sets measure auroc ci_low ci_high {_PAIRED}",
    "claims": "claim figure system against value ci_low ci_high verdict",
    "datasets": "dataset sentences source_tokens target_tokens unknown_rate in_training",
    "topk": "system k store_bytes dataset metric value value_2std",
    "ensemble_size": "system members dataset metric value value_2std",
    "retention": "system dataset measure retained bleu prr",
}
_NAMES = {"experiment", "system", "test_set", "teacher", "student", "in_domain", "ood", "measure", "dataset"}
_TEXT = {*_NAMES, "k", "metric", "signature", "devices", "lengths", "claim", "figure", "against", "verdict"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}"} | {c: f"\\{c}" for c in "&%$#_{}"}


def write_table(name: str, rows: list[Row], folder: Path) -> None:
    grids = GRIDS[name](rows)
    write_text(folder / f"{name}.md", "\n".join(map(markdown, grids)))
    write_text(folder / f"{name}.tex", "\n".join(map(latex, grids)))
    with atomic(folder / f"{name}.tsv") as partial, partial.open("w", encoding="utf-8", newline="") as out:
        writer = csv.DictWriter(out, ["experiment", *COLUMNS[name].split()], delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: f"{v:.6g}" if isinstance(v, float) else v for key, v in row.items()} for row in rows)


def read_table(path: Path) -> list[Row]:
    def parsed(key: str, value: str) -> Any:
        return None if value == "" else value if key in _TEXT else float(value)

    with path.open(encoding="utf-8", newline="") as stream:
        return [
            {key: parsed(key, value) for key, value in row.items()} for row in csv.DictReader(stream, delimiter="\t")
        ]


def markdown(grid: Grid) -> str:
    """Padded, so that it reads well on a terminal too."""

    def escaped(text: str) -> str:
        return re.sub(r"[\\|*`<\[]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

    rows = [list(map(escaped, row)) for row in (grid.header, *grid.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width if n < grid.labels else "-" * (width - 1) + ":" for n, width in enumerate(widths)])
    lines = (
        " | ".join(cell.ljust(widths[n]) if n < grid.labels else cell.rjust(widths[n]) for n, cell in enumerate(row))
        for row in rows
    )
    return f"{escaped(grid.title)}\n\n" + "".join(f"| {line} |\n" for line in lines)


def latex(grid: Grid) -> str:
    """A `tabular` that needs no package, to \\input in a `table`."""

    def line(cells: list[str]) -> str:
        return " & ".join("".join(_LATEX.get(c, c) for c in " ".join(cell.split())) for cell in cells) + r" \\"

    columns = "l" * grid.labels + "r" * (len(grid.header) - grid.labels)
    body = [r"\hline", line(grid.header), r"\hline", *map(line, grid.rows), r"\hline"]
    return "\n".join(
        [f"% {' '.join(grid.title.split())}", rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""]
    )
