"""The LaTeX files, as the real pdflatex sets them in `article`."""

import random
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import pytest
import yaml

from spa_nmt.common.locations import workflow_root
from spa_nmt.tables import TABLES
from spa_nmt.tables.grids import Grid
from spa_nmt.tables.latex import tabulars
from spa_nmt.tables.published_claims import published_claims

pytestmark = pytest.mark.engine
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

PRESET = yaml.safe_load((workflow_root() / "presets" / "wmt16_en_de.yaml").read_text())
SYSTEMS = PRESET["compare"]
OOD = list(PRESET["data"]["ood"])
MEASURES = ["TU", "KU", "RMI", "KU_second_order", "sequence_probability", "ood_score"]
AS_IN_THE_PRESET = {
    "system": SYSTEMS,
    "teacher": ["snapshot_ensemble"],
    "student": SYSTEMS,
    "test_set": ["newstest2014"],
    "in_domain": ["newstest2014"],
    "ood": OOD,
    "dataset": ["newstest2014", *OOD],
    "measure": MEASURES,
    "metric": ["bleu", "auroc_TU", "auroc_KU"],
    "retained": [0.25, 0.5, 0.75, 1.0],
    "lengths": ["all", "matched"],
    "k": ["full"],
    "baseline": ["deep_ensemble"],
    "way": ["start", "nothing", "ensemble_KU"],
    "domain": ["pool"],
    "words": [1_000_000],
    "params": [304_500_000],
    "store_bytes": [445_000_000_000],
    "members": [10],
    "check_fault": ["TU and KU mean nothing"],
}


class Settings(SimpleNamespace):
    def __getitem__(self, key):
        return getattr(self, key)


def rows_like_the_presets(table):
    """Every figure is as wide as a real one can be."""
    if table.name == "claims":
        return [
            table.row(claim.text, figure, *pair, -12.34, -23.45, -11.11, "contradicted")
            for claim in published_claims(OOD)
            for figure, pair in product(claim.figures, claim.pairs)
        ]
    options = {}
    for name in table.columns():
        is_narrow = name.endswith("_2std") or name == "training_time"
        figure = 2.6 if is_narrow else -28.88 if name.startswith("vs_") else 88.88
        options[name] = AS_IN_THE_PRESET.get(name, [figure])
    return [
        table.row(**dict(zip(options, values, strict=True)))
        for values in product(*options.values())
    ]


def written(table, rows, root):
    """Writes the table, and returns its LaTeX files."""
    task = Settings(root=root, experiment="wmt", baseline="deep_ensemble")
    replace(table, rows=lambda _: rows, figures={}).write(task)
    return [root / "tables" / f"{table.name}.tex", *root.glob(f"tables/{table.name}/*.tex")]


def complaints(folder, paths):
    """Sets each file as a table with a caption, and returns what pdflatex finds too large."""
    floats = [
        rf"\begin{{table}}\centering\input{{{path.relative_to(folder)}}}"
        r"\caption{A caption}\end{table}\clearpage"
        for path in paths
    ]
    lines = [r"\documentclass{article}\begin{document}", *floats, r"\end{document}"]
    (folder / "paper.tex").write_text("\n".join(lines))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
    return re.findall("(?:Overfull|.*Float too large).*", done.stdout)


def saved(grids, folder):
    texts = [text for grid in grids for text in tabulars(grid).values()]
    for number, text in enumerate(texts):
        (folder / f"{number}.tex").write_text(text)
    return [folder / f"{number}.tex" for number in range(len(texts))]


@needs_latex
def test_each_file_of_a_study_like_wmt16_is_one_table_that_fits_the_page(tmp_path):
    paths = []
    for table in TABLES.values():
        paths += written(table, rows_like_the_presets(table), tmp_path)
    assert all(path.read_text().count(r"\begin{tabular}") == 1 for path in paths)
    assert complaints(tmp_path, paths) == []


@pytest.mark.parametrize(
    ("name", "headings"),
    [("quality", "System Parameters k time BLEU CrossBLEU"), ("detection", "System TU KU TU KU")],
)
def test_the_main_tables_have_the_papers_shape_and_names(tmp_path, name, headings):
    first, *_ = written(TABLES[name], rows_like_the_presets(TABLES[name]), tmp_path)
    _, header, body, _ = first.read_text().split("\\hline\n")
    assert set(headings.split()) <= set(header.split()) and len(body.splitlines()) == len(SYSTEMS)
    assert "SPA (Laplace) &" in body and "Snapshot Ensemble &" in body and "spa" not in body
    assert body.count("88.9") == (6 if name == "detection" else 1) * len(SYSTEMS)


def test_each_claim_heads_its_rows_and_each_row_keeps_its_verdict(tmp_path):
    rows = rows_like_the_presets(TABLES["claims"])
    text = "".join(path.read_text() for path in written(TABLES["claims"], rows, tmp_path))
    titles = re.findall(r"\\itshape (.*)}", text.replace("\\_", "_"))
    assert set(titles) == {row.claim for row in rows}
    assert text.count("11.11) & contradicted") == len(rows)


def test_the_tables_of_sets_that_are_gone_are_removed(tmp_path):
    table = TABLES["metrics"]
    rows = [table.row("standard", name, "comet", 1.0, None, 0.0, 2.0) for name in "abc"]
    assert {path.stem for path in written(table, rows, tmp_path)} == {"metrics", "b", "c"}
    assert {path.stem for path in written(table, rows[:2], tmp_path)} == {"metrics", "b"}


@needs_latex
def test_any_grid_fits_and_loses_no_figure(tmp_path):
    rng = random.Random(0)

    def name():
        letters = rng.choice(["abcdefghijklmnopqrstuvwxyz_", "WMm", "ABCDEFGHQ019.-", "etl _"])
        return "x" + "".join(rng.choices(letters, k=rng.choice([2, 6, 12, 25, 63])))

    grids = []
    for _ in range(20):
        labels = rng.randint(1, 3)
        figures = rng.randint(1, 9)
        figure = rng.choice(["47.11", "47.11 ± 0.20", "-47.11 (-50.00, +12.00)"])
        rows = [
            [name() for _ in range(labels)] + [figure] * figures for _ in range(rng.choice([3, 45]))
        ]
        grids.append(Grid("title", [name() for _ in range(labels + figures)], rows, labels))
        assert "".join(tabulars(grids[-1]).values()).count("47.11") == figures * len(rows)
    assert complaints(tmp_path, saved(grids, tmp_path)) == []


@needs_latex
def test_latex_compiles_whatever_the_cells_hold(tmp_path):
    hostile = '=1+1 <script>x</script> "a\tb" \\input{c} 50% $_#^~ & | [d]\u2028\r'
    rows = [[hostile, "1 ± 2"], ["[y]", ""], ["*z", "-1"]]
    assert not complaints(tmp_path, saved([Grid(f"a\n{hostile}", ["[x]", "b"], rows)], tmp_path))
