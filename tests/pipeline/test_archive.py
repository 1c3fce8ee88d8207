"""`spa tables` on a stored archive, and on files that are no whole archive.

The stored one has two seeds. To keep it small, its figures and its report were taken out.
"""

import json
import zipfile

import pytest

from spa_nmt.cli.main import main
from workspace import ROOT

pytestmark = pytest.mark.driver

STORED = ROOT / "tests" / "formats" / "archive_v1" / "archive.zip"
# The figures of the other tables also depend on the checks, which may improve.
SETTLED_TABLES = ("quality", "diversity", "datasets", "claims", "topk", "ensemble_size")


def changed_copy(path, changes):
    """`changes` has, by name, a function of each file's content that is to change."""
    with zipfile.ZipFile(STORED) as stored, zipfile.ZipFile(path, "w") as copy:
        for name in stored.namelist():
            content = changes.get(name, bytes)(stored.read(name))
            if content is not None:
                copy.writestr(name, content)
    return str(path)


@pytest.mark.slow
def test_a_version_1_archive_gives_its_tables_again(tmp_path):
    assert main(["tables", str(STORED), "-o", str(tmp_path)]) == 0
    with zipfile.ZipFile(STORED) as archive:
        tables = json.loads(archive.read("archive.json"))["tables"]
        names = [name for name in archive.namelist() if name.startswith("tables/")]
        stored = {name: archive.read(name).decode() for name in names if name.endswith(".tsv")}
    assert len(tables) == 12 and len(stored) == 22
    assert {path.name for path in tmp_path.iterdir()} == {"tables", "figures"}
    for name, text in stored.items():
        new_lines = (tmp_path / name).read_text().splitlines()
        old_lines = text.splitlines()
        if not name.removeprefix("tables/").startswith(SETTLED_TABLES):
            old_lines, new_lines = old_lines[:1], new_lines[:1]
        for old, new in zip(old_lines, new_lines, strict=True):  # columns may be added
            assert f"{new}\t".startswith(f"{old}\t"), name


def test_a_table_that_differs_from_the_archives_own_is_named(tmp_path, capsys):
    edited = {"tables/datasets.tsv": lambda text: text.replace(b"\t25\t", b"\t26\t")}
    path = changed_copy(tmp_path / "a.zip", edited)
    assert main(["tables", path, "datasets", "-o", str(tmp_path / "out")]) == 0
    assert "differ from the archive's own: tables/datasets.tsv." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("manifest", "table", "message"),
    [
        (lambda text: text.replace(b'"version": 1', b'"version": 9', 1), "quality", "version 9"),
        (lambda text: text[:100], "quality", "has no whole archive.json"),
        (lambda text: None, "quality", "has no whole archive.json"),
        (bytes, "qualty", "has no table 'qualty'"),
    ],
)
def test_what_cannot_be_made_is_refused_at_once(tmp_path, capsys, manifest, table, message):
    path = changed_copy(tmp_path / "a.zip", {"archive.json": manifest})
    assert main(["tables", path, table, "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_cut_file_and_a_folder_in_use_are_refused(tmp_path, capsys):
    (tmp_path / "cut.zip").write_bytes(STORED.read_bytes()[:5000])
    assert main(["tables", str(tmp_path / "cut.zip"), "-o", str(tmp_path / "out")]) == 1
    assert "cut.zip is damaged" in capsys.readouterr().err
    assert main(["tables", str(STORED), "-o", str(tmp_path)]) == 1
    assert "exists already" in capsys.readouterr().err and (tmp_path / "cut.zip").exists()
