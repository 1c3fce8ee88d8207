"""Long rows pivoted into the shapes that the papers print."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
MAIN_MEASURES = ("TU", "KU")
OVERVIEW_MEASURES = (*MAIN_MEASURES, "ood_score", "bleu_variance", "unigram_surprisal", "source_length")


@dataclass
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many columns, from the left, are names


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def where(rows: Iterable[Row], **wanted: Any) -> list[Row]:
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def number(value: float | None, digits: int = 1, spread: float | None = None) -> str:
    return "" if value is None else f"{value:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")


def _size(value: float, units: tuple[str, ...] = ("", "k", "M", "B")) -> str:
    power = min(len(units) - 1, (len(str(int(value))) - 1) // 3)
    return f"{value / 1000**power:.1f}{units[power]}"


def _versus(row: Row) -> str:
    if row.get("vs_deep_ensemble") is None:
        return ""
    return f"{row['vs_deep_ensemble']:+.1f} ({row['vs_ci_low']:+.1f}, {row['vs_ci_high']:+.1f})"


def _listed(title: str, rows: list[Row], columns: dict[str, Callable[[Row], str]], labels: int = 1) -> Grid:
    """One line for each row. Columns that would be empty are left out."""
    cells = {name: [cell(row) for row in rows] for name, cell in columns.items()}
    cells = {name: column for name, column in cells.items() if any(column)}
    return Grid(title, list(cells), [list(line) for line in zip(*cells.values(), strict=True)], labels)


def pivot(
    title: str,
    rows: list[Row],
    down: tuple[str, ...],
    across: Callable[[Row], str],
    cell: Callable[[Row], str],
) -> Grid:
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        names = tuple(f"{row[key]:g}" if isinstance(row[key], float) else str(row[key]) for key in down)
        lines.setdefault(names, {})[across(row)] = cell(row)
    columns = list(dict.fromkeys(map(across, rows)))
    body = [[*names, *(cells.get(column, "") for column in columns)] for names, cells in lines.items()]
    return Grid(title, [*(key if key == "k" else key.capitalize() for key in down), *columns], body, len(down))


def quality(rows: list[Row]) -> list[Grid]:
    columns: dict[str, Callable[[Row], str]] = {
        "System": lambda row: row["system"],
        "Parameters": lambda row: _size(row["params"]),
        "k": lambda row: str(row["k"] or ""),
        "Training time": lambda row: number(row["training_time"]),
        "BLEU": lambda row: number(row["bleu"], 2, row["bleu_2std"]),
        "95% interval": lambda row: f"{row['ci_low']:.1f} to {row['ci_high']:.1f}",
        "Minus deep ensemble (95%)": _versus,
        "CrossBLEU": lambda row: number(row["cross_bleu"]),
    }
    return [_listed(f"Quality on {name}", where(rows, test_set=name), columns) for name in distinct(rows, "test_set")]


def diversity(rows: list[Row]) -> list[Grid]:
    columns: dict[str, Callable[[Row], str]] = {
        "Teacher": lambda row: row["teacher"],
        "Student": lambda row: row["student"],
        "Teacher BLEU": lambda row: number(row["teacher_bleu"], 2),
        "Student BLEU": lambda row: number(row["student_bleu"], 2),
        "Difference": lambda row: f"{row['difference']:+.2f}",
        "CrossBLEU": lambda row: number(row["cross_bleu"]),
    }
    return [
        _listed(f"Teachers and students on {name}", where(rows, test_set=name), columns, 2)
        for name in distinct(rows, "test_set")
    ]


def _auroc(row: Row) -> str:
    return number(row["auroc"], 1, row["auroc_2std"])


def detection(rows: list[Row]) -> list[Grid]:
    grids = []
    for inside in distinct(rows, "in_domain"):
        own = where(rows, in_domain=inside)
        main = [row for name in distinct(own, "ood") for m in MAIN_MEASURES for row in where(own, ood=name, measure=m)]
        others = [row for row in own if row["measure"] not in MAIN_MEASURES]
        versus = [row for row in own if row["measure"] in ("KU", "ood_score") and _versus(row)]
        grids += [
            pivot(
                f"AUROC against {inside}",
                main,
                ("system",),
                lambda row: f"{row['ood']} {row['measure']}",
                _auroc,
            ),
            pivot(
                f"AUROC of the other detectors against {inside}",
                others,
                ("system", "measure"),
                lambda row: row["ood"],
                _auroc,
            ),
            pivot(
                f"AUROC minus that of the deep ensemble's KU, against {inside} (95% interval)",
                versus,
                ("system", "measure"),
                lambda row: row["ood"],
                _versus,
            ),
        ]
    return [grid for grid in grids if grid.rows]


def _with_interval(row: Row, column: str, style: str) -> str:
    return f"{row[column]:{style}} ({row['ci_low']:{style}}, {row['ci_high']:{style}})"


def overview(rows: list[Row]) -> list[Grid]:
    shown = [row for row in rows if row["measure"] in OVERVIEW_MEASURES]
    columns: dict[str, Callable[[Row], str]] = {
        "System": lambda row: row["system"],
        "Measure": lambda row: row["measure"],
        "AUROC (95%)": lambda row: _with_interval(row, "auroc", ".1f"),
        "Minus deep ensemble (95%)": _versus,
    }
    grids = []
    for lengths in distinct(shown, "lengths"):
        own = where(shown, lengths=lengths)
        title = f"Mean AUROC of {own[0]['sets']:.0f} set(s) against {own[0]['in_domain']}, at {lengths} lengths"
        grids.append(_listed(title, own, columns, 2))
    return grids


def claims(rows: list[Row]) -> list[Grid]:
    columns: dict[str, Callable[[Row], str]] = {
        "Claim": lambda row: row["claim"] if row is where(rows, claim=row["claim"])[0] else "",
        "Figure": lambda row: row["figure"],
        "System": lambda row: row["system"],
        "Against": lambda row: row["against"],
        "Value (95%)": lambda row: _with_interval(row, "value", "+.2f"),
        "Verdict": lambda row: row["verdict"],
    }
    return [_listed("The papers' claims. A value is a difference, or a correlation", rows, columns, 4)] if rows else []


def datasets(rows: list[Row]) -> list[Grid]:
    columns: dict[str, Callable[[Row], str]] = {
        "Set": lambda row: row["dataset"],
        "Sentences": lambda row: f"{row['sentences']:,.0f}",
        "Source tokens": lambda row: number(row["source_tokens"]),
        "Target tokens": lambda row: number(row["target_tokens"]),
        "Unknown": lambda row: f"{row['unknown_rate']:.2%}",
        "Also in training": lambda row: number(row["in_training"], 0),
    }
    return [_listed("Data, with subwords a sentence", rows, columns)]


def _sweep(title: str, rows: list[Row], down: tuple[str, ...]) -> Grid:
    def across(row: Row) -> str:
        return f"{row['dataset']} {row['metric'].replace('auroc_', '').replace('bleu', 'BLEU')}"

    return pivot(
        title,
        rows,
        down,
        across,
        lambda row: number(row["value"], 1 + (row["metric"] == "bleu"), row["value_2std"]),
    )


def topk(rows: list[Row]) -> list[Grid]:
    sized = [
        {
            **row,
            "store": _size(row["store_bytes"], (" B", " kB", " MB", " GB", " TB")) if row["store_bytes"] else "none",
        }
        for row in rows
    ]
    return [_sweep("BLEU and AUROC by the number of stored classes", sized, ("system", "k", "store"))]


def ensemble_size(rows: list[Row]) -> list[Grid]:
    return [_sweep("BLEU and AUROC by the number of members", rows, ("system", "members"))]


def retention(rows: list[Row]) -> list[Grid]:
    grids = []
    for name in distinct(rows, "dataset"):
        own = [row for row in where(rows, dataset=name) if round(100 * row["retained"]) % 25 == 0]
        title = f"BLEU of the most certain share of {name}, and the prediction-rejection ratio against chrF"
        grid = pivot(
            title,
            own,
            ("system", "measure"),
            lambda row: f"{row['retained']:.0%}",
            lambda row: number(row["bleu"]),
        )
        for line, row in zip(grid.rows, where(own, retained=1.0), strict=True):
            line.append(number(row["prr"], 2))
        grid.header.append("PRR")
        grids.append(grid)
    return grids


def headline(tables: dict[str, list[Row]]) -> Grid:
    """Each system's cost and BLEU on the first test set, and how its most specific measure detects each set."""
    scores, detected = tables.get("quality", []), tables.get("detection", [])
    scores = where(scores, test_set=scores[0]["test_set"]) if scores else []
    detected = [row for row in detected if row["in_domain"] == detected[0]["in_domain"] and ":" not in row["ood"]]
    lines: list[Row] = []
    for system in distinct([*scores, *detected], "system"):
        own = where(detected, system=system)
        measure = next((m for m in ("bleu_variance", "KU", "TU", "unigram_surprisal") if where(own, measure=m)), "")
        line = next(iter(where(scores, system=system)), {}) | {"system": system, "measure": measure}
        lines.append(line | {"auroc": {row["ood"]: row["auroc"] for row in where(own, measure=measure)}})
    columns: dict[str, Callable[[Row], str]] = {
        "System": lambda row: row["system"],
        "Measure": lambda row: row["measure"],
        "Params": lambda row: _size(row["params"]) if "params" in row else "",
        "Time": lambda row: number(row.get("training_time")),
        "BLEU": lambda row: number(row.get("bleu")),
    }
    grid = _listed("", lines, columns, 2 if detected else 1)
    for name in distinct(detected, "ood"):
        grid.header.append(name)
        for cells, line in zip(grid.rows, lines, strict=True):
            cells.append(number(line["auroc"].get(name)))
    parts = ["Training time over the standard model's"] if "Time" in grid.header else []
    parts += [f"BLEU on {row['test_set']}" for row in scores[:1]]
    parts += [f"AUROC of each set against {row['in_domain']} (50 is chance)" for row in detected[:1]]
    grid.title = ", ".join(parts)
    return grid


_SHAPES = (quality, diversity, detection, overview, claims, datasets, topk, ensemble_size, retention)
GRIDS = {grid.__name__: grid for grid in _SHAPES}
