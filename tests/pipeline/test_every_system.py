"""Every system and every target in one tiny experiment, and what reruns after each kind of change.

The tests only read `space`. One that changes anything takes `twin`, which is its own copy.
"""

import copy
import json
import os
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import yaml

import toy
from benchmarking import run_parts
from spa_nmt.pipeline.config.basics import merged
from spa_nmt.pipeline.plan.rules import FOLDER_RULES
from spa_nmt.tables import TABLES
from workspace import BIN, ROOT, Workspace, bundle_of, markdown_rows, trainings

pytestmark = [pytest.mark.driver, pytest.mark.slow]

SYSTEMS = (
    "standard mc_dropout self_distillation s2d deep_ensemble distillation limited_ensemble "
    "limited_student snapshot_ensemble spa_categorical spa_dirichlet spa_gaussian spa_laplace "
    "spa_laplace_refit"
).split()
# test_acquisition.py has what goes with a pool.
TABLE_NAMES = [name for name in TABLES if name != "acquisition"]
POOL_RULES = {"hold_out", "gather_pool", "choose_sentences", "mix_bought", "train_further"}
COLUMNS = {
    "quality": "system test_set params k training_time bleu bleu_2std cross_bleu signature",
    "diversity": "teacher test_set teacher_bleu student_bleu difference cross_bleu",
    "detection": "system in_domain ood measure auroc auroc_2std ci_low ci_high",
    "datasets": "dataset sentences source_tokens target_tokens unknown_rate",
    "tuning": "system metric value ci_low ci_high vs_standard seeds",
    "topk": "system k store_bytes dataset metric value",
    "ensemble_size": "system members dataset metric value",
    "retention": "system dataset measure retained bleu",
}


@pytest.fixture(scope="module")
def space(tmp_path_factory, warm_python):
    config = toy.tiny_config(
        compare=[*SYSTEMS, "logistic"], tables=TABLE_NAMES, plugins=["my plugin.py"]
    )
    config |= {"topk": {"k": [8, "full"], "systems": ["spa_laplace"]}}
    config |= {"ensemble_size": {"members": 3, "systems": ["snapshot_ensemble"]}}
    config |= {"tuning": {"systems": ["standard", "spa_laplace"]}}
    config["data"] |= {"shards": 2, "store_shards": 2}
    config["data"]["ood_valid"] = {"shuffled_valid": {"shuffle": "valid"}}
    config["data"]["rated"] = {
        "rated": {"labels": "rated.tsv", "columns": ["source", "mt", "rating"]}
    }
    config["data"]["ood"]["foreign"]["target"] = "foreign.txt"
    config["systems"]["logistic"] = {"like": "spa_laplace_refit", "start": "before_refit"}
    config["systems"]["before_refit"] = {"like": "spa_laplace", "student": "logistic"}
    config["systems"]["spa_gaussian"] = {"mu": [1e-4, 1e-3]}
    folder = tmp_path_factory.mktemp("all") / "a földer's $name"
    space = Workspace(folder, config, python=warm_python)
    shutil.copy(ROOT / "docs" / "example_plugin.py", space.folder / "my plugin.py")
    toy.write_judged(space.folder / "rated.tsv", 40, 1)
    with (
        (space.folder / "train.en").open("ab") as source,
        (space.folder / "train.de").open("ab") as target,
    ):
        source.write(
            b"caf\xe9\n\nword\n" + (space.folder / "test.en").read_bytes().splitlines(True)[0]
        )
        target.write(b"Kaffee\nleer\n" + b"Wort " * 30 + b"\ndie Hund.\n")
    space.output = space.run()
    return space


@pytest.fixture
def twin(space, tmp_path):
    return space.copied_to(tmp_path)


def test_every_table_has_its_columns_and_every_system_its_bundle(space):
    for name, columns in COLUMNS.items():
        rows = space.table(name)
        assert set(columns.split()) <= set(rows[0]) and {row["experiment"] for row in rows} == {
            "toy"
        }
    assert [row["system"] for row in space.table("quality")] == [*SYSTEMS, "logistic"]
    assert {path.parts[-3] for path in space.results.glob("bundles/*/seed1/calibration.json")} == {
        *SYSTEMS,
        "logistic",
    }
    assert {row["members"] for row in space.table("ensemble_size")} == {"1", "2", "3"}
    assert {(row["k"], row["store_bytes"] == "0") for row in space.table("topk")} == {
        ("8", False),
        ("full", True),
    }
    assert re.search(r"\| spa_laplace +\| KU ", space.output) and "report.html" in space.output


def test_the_benchmark_of_a_trained_student_runs_on_these_results(space, tmp_path):
    figures = run_parts(tmp_path, ["trained"], "--experiment", space.results)
    assert figures["trained: BLEU that int8 moves"] < 10


def test_the_models_learn_and_cost_what_they_descend_from(space):
    rows = {row["system"]: row for row in space.table("quality")}
    assert all(float(row["bleu"]) > 8 for row in rows.values())
    times = [
        float(rows[name]["training_time"])
        for name in ("standard", "snapshot_ensemble", "spa_laplace", "spa_laplace_refit")
    ]
    assert times[0] == 1 and times == sorted(set(times))
    assert int(rows["deep_ensemble"]["params"]) == 2 * int(rows["standard"]["params"])
    assert rows["spa_laplace"]["bleu"] == rows["spa_laplace_refit"]["bleu"]
    assert float(rows["deep_ensemble"]["cross_bleu"]) < float(rows["standard"]["cross_bleu"]) == 100


def test_each_system_has_the_measures_that_it_can_give(space):
    detected = {(row["system"], row["measure"]): row for row in space.table("detection")}
    spread = {
        "mc_dropout",
        "s2d",
        "spa_dirichlet",
        "spa_gaussian",
        "spa_laplace",
        "spa_laplace_refit",
        "logistic",
    }
    assert {system for system, measure in detected if measure == "KU"} == spread | {
        name for name in SYSTEMS if "ensemble" in name
    }
    assert {
        ("mc_dropout", "bleu_variance"),
        ("standard", "worst_token"),
        ("standard", "ood_score"),
    } <= set(detected)
    assert float(detected["trivial", "unigram_surprisal"]["auroc"]) > 90
    difference = float(detected["spa_laplace", "KU"]["auroc"]) - float(
        detected["deep_ensemble", "KU"]["auroc"]
    )
    assert float(detected["spa_laplace", "KU"]["vs_deep_ensemble"]) == pytest.approx(
        difference, abs=1e-3
    )


def test_the_overview_and_the_claims_agree_with_the_other_tables(space):
    detected = {
        (row["system"], row["measure"]): float(row["auroc"]) for row in space.table("detection")
    }
    means = {
        (row["system"], row["measure"]): float(row["auroc"]) for row in space.table("overview")
    }
    assert means == pytest.approx(detected, abs=1e-3)  # there is one set
    bleu = {row["system"]: float(row["bleu"]) for row in space.table("quality")}
    rows = {(row["figure"], row["system"], row["against"]): row for row in space.table("claims")}
    expected = {
        ("BLEU", "spa_laplace", "snapshot_ensemble"): bleu["spa_laplace"]
        - bleu["snapshot_ensemble"],
        ("BLEU over the teacher's", "self_distillation", "distillation"): (
            bleu["self_distillation"]
            - bleu["standard"]
            - bleu["distillation"]
            + bleu["deep_ensemble"]
        ),
        ("mean AUROC of KU", "deep_ensemble", "s2d"): means["deep_ensemble", "KU"]
        - means["s2d", "KU"],
    }
    assert {key: float(rows[key]["value"]) for key in expected} == pytest.approx(expected, abs=1e-3)
    # These ensembles have only two members, so none is set against its first two.
    assert not any("two members" in against for _, _, against in rows)
    assert ("mean BLEU of the retention curve", "bleu_variance", "beam_score") in rows
    agreement = rows["rank correlation of KU", "spa_laplace_refit", "snapshot_ensemble"]
    assert (
        -1
        <= float(agreement["ci_low"])
        < float(agreement["value"])
        < float(agreement["ci_high"])
        <= 1
    )


def test_each_student_has_the_checks_that_apply_in_the_table_the_status_and_its_bundle(space):
    rows = {row["system"]: row for row in space.table("quality")}
    with_scales = {"spa_gaussian", "spa_laplace", "spa_laplace_refit", "logistic"}
    with_ku = with_scales | {"spa_dirichlet"}
    assert {name for name in rows if rows[name]["scales_at_limit"]} == with_scales
    for figure in ("ku_ratio", "ku_correlation"):
        assert {name for name in rows if rows[name][figure]} == with_ku

    status = space.command("status")
    status_cells = {row[0]: row[6:] for row in markdown_rows(status)[1:]}
    assert {name for name in rows if any(status_cells[name])} == with_ku
    for name in with_ku:
        check = space.read(f"bundles/{name}/seed1/bundle.json")["about"]["student_check"]
        assert check["ku_ratio"] == pytest.approx(float(rows[name]["ku_ratio"]), rel=1e-5)
        assert status_cells[name][1] == f"{check['ku_correlation']:.2f}"
        is_faulty = bool(check["fault"])
        warning = f"{name}, seed 1 fails its check"
        assert bool(rows[name]["check_fault"]) == (warning in status) == is_faulty
        assert (warning in (space.results / "headline.md").read_text()) == is_faulty


def test_a_check_agrees_with_what_the_two_bundles_say_of_the_students_translations(space):
    def rows_of(system, command, *options):
        bundle = f"results/toy/bundles/{system}/seed1"
        output = space.folder.parent / f"{system}.jsonl"
        space.command(command, "-m", bundle, *options, "-o", output)
        return [json.loads(line) for line in output.read_text().splitlines()]

    student = rows_of("spa_laplace", "translate", "-i", "valid.en")
    translations = space.folder.parent / "student.de"
    toy.write_lines(translations, [row["translation"] for row in student])
    teacher = rows_of(
        "snapshot_ensemble", "score", "--source", "valid.en", "--translation", translations
    )
    student_ku, teacher_ku = (
        [row["knowledge_uncertainty"] for row in rows] for rows in (student, teacher)
    )
    check = space.read("systems/spa_laplace/seed1/check/result.json")
    assert check["ku_ratio"] == pytest.approx(sum(student_ku) / sum(teacher_ku), rel=1e-2)
    correlation = np.corrcoef(np.argsort(np.argsort([student_ku, teacher_ku])))[0, 1]
    assert check["ku_correlation"] == pytest.approx(correlation, abs=0.02)


def test_tensorboard_names_each_run_by_its_system(space):
    names = {path.name.rpartition("-")[0] for path in (space.results / "tensorboard").iterdir()}
    assert {"spa_laplace-seed1", "spa_gaussian-seed1-lambda0.5-mu0.001", "logistic-seed1"} <= names
    assert "snapshot_ensemble-seed1-cycle2" in names


def test_snapshots_sit_at_the_minima_of_the_logged_rate(space):
    cycles = [
        json.loads(path.read_text())
        for path in sorted(space.results.glob("models/cycle*/curves.json"))
    ]
    cycles = [cycle for cycle in cycles if max(rate for _, rate, _ in cycle["updates"]) > 1e-3]
    numbers, rates, _ = zip(
        *(update for cycle in cycles for update in cycle["updates"]), strict=True
    )
    rates = [*rates, cycles[-1]["final_rate"]]
    assert list(numbers) == list(range(len(numbers))) and len(cycles) == 3
    minima = [update for update, rate in enumerate(rates) if rate == pytest.approx(2e-4)]
    assert minima == [0, *(cycle["validation"][-1][0] for cycle in cycles)] and min(
        rates
    ) == pytest.approx(2e-4)


def test_cleaning_counts_what_it_drops_and_overlap_is_warned_of(space):
    assert space.read("corpus/data-bin-*/result.json")["dropped"] == {
        "invalid_utf8": 1,
        "empty": 1,
        "length_ratio": 1,
    }
    assert "1 of the 25 sentences of test occur in the training data" in space.output


def test_the_choice_is_the_best_on_validation_data(space):
    choice = space.read("selection/*/result.json")
    assert [trial["values"]["mu"] for trial in choice["tried"]] == [1e-4, 1e-3]
    assert choice["chosen"] == max(choice["tried"], key=lambda trial: trial["bleu"])["values"]


def test_the_planned_size_of_the_store_is_the_real_one(space):
    planned = float(re.search(r"\| store .*\| +([\d.]+) MB", space.command("plan"))[1])
    real = sum(path.stat().st_size for path in space.results.glob("stores/*/*.h5"))
    assert planned * 1e6 == pytest.approx(real, rel=0.1)


def test_no_epoch_checkpoints_are_left(space):
    assert {path.name for path in space.results.glob("models/[sl]*/*.pt")} == {"last.pt"}


def test_a_bundle_gives_the_tables_bleu_through_the_sacrebleu_command(space, tmp_path):
    space.command(
        "translate",
        "-m",
        "results/toy/bundles/logistic/seed1",
        "--plugin",
        "my plugin.py",
        "-i",
        "test.en",
        "-o",
        tmp_path / "out.de",
    )
    command = [BIN / "sacrebleu", "test.de", "-i", tmp_path / "out.de", "-b", "-w", "3"]
    printed = subprocess.run(command, cwd=space.folder, capture_output=True, text=True).stdout
    assert float(printed) == pytest.approx(float(space.table("quality")[-1]["bleu"]), abs=1e-3)


def test_the_plain_hypotheses_give_the_tables_chrf_and_the_plugins_metric(space):
    path = space.results / "hypotheses" / "spa_laplace" / "seed1" / "test.txt"
    command = [BIN / "sacrebleu", "test.de", "-i", path, "-m", "chrf", "-b", "-w", "3"]
    printed = subprocess.run(command, cwd=space.folder, capture_output=True, text=True).stdout
    rows = {
        name: {row["system"]: row for row in space.table(name)}["spa_laplace"]
        for name in ("quality", "metrics")
    }
    assert float(printed) == pytest.approx(float(rows["quality"]["chrf"]), abs=1e-3)
    pairs = zip(
        path.read_text().splitlines(),
        (space.folder / "test.de").read_text().splitlines(),
        strict=True,
    )
    assert float(rows["metrics"]["value"]) == pytest.approx(
        sum(len(translation) / len(reference) for translation, reference in pairs) / 25, abs=1e-4
    )
    assert len(list(space.results.glob("hypotheses/*/seed1/*.txt"))) == 2 * (len(SYSTEMS) + 1)


def test_the_shifts_and_agreement_tables_cover_every_system(space):
    shifts = {(row["system"], row["measure"]): row for row in space.table("shifts")}
    detected = {(row["system"], row["measure"]): row["auroc"] for row in space.table("detection")}
    assert all(row["roc_auc"] == detected[key] for key, row in shifts.items())
    row = shifts["standard", "TU"]
    assert 0 < float(row["r_auc"]) < (100 - float(row["egleu"])) / 2  # which a random order gives
    agreed = [
        row
        for row in space.table("agreement")
        if (row["measure"], row["metric"]) == ("error_score", "pearson")
    ]
    assert [row["system"] for row in agreed] == [*SYSTEMS, "logistic"] and all(
        float(row["value"]) > 0.5 for row in agreed
    )


def test_each_rule_declares_the_files_that_its_jobs_left(space):
    for_optional_keys = POOL_RULES | {"ask_judge", "run_metricx"}
    for_optional_keys |= {"fit_first_pass", "review_pairs", "cut_corpus"}
    for_imported_models = {"import_model", "self_translate", "fit_encoder"}
    assert space.rules_true_to_their_leaves() == (
        set(FOLDER_RULES) - for_optional_keys - for_imported_models
    )


def test_folders_and_logs_are_found_by_system_seed_and_set(space):
    links = space.results / "systems" / "spa_laplace" / "seed1"
    assert (links / "checkpoint.pt").samefile(links / "train" / "last.pt")
    assert (links / "bundle" / "bundle.json").exists()
    assert (links / "decode-foreign" / "records.npz").exists()
    assert "decode foreign with spa_laplace, seed 1" in (links / "decode-foreign.log").read_text()
    assert len(space.read("data/foreign/set.json")["sources"]) == 25
    assert all(path.exists() for path in (space.results / "systems").rglob("*"))
    rows = markdown_rows(space.command("status"))[1:]
    assert [row[:3] for row in rows] == [[name, "1", "done"] for name in (*SYSTEMS, "logistic")]
    assert all(path and (space.folder / path).exists() for row in rows for path in row[3:6])


def test_snakemakes_report_holds_the_tables_and_figures_and_each_job_its_benchmark(twin):
    twin.run("--report", "snakemake.zip")
    with zipfile.ZipFile(twin.folder / "snakemake.zip") as archive:
        files = {name.split("/")[-1] for name in archive.namelist()}
    assert {"quality.tsv", "claims.tex", "detection.png"} <= files
    (path,) = twin.results.glob("benchmarks/models/dirichlet-*.tsv")
    headings, values = (line.split("\t") for line in path.read_text().splitlines())
    assert float(values[headings.index("s")]) > 0.1 and "max_rss" in headings


def test_the_report_is_self_contained(space):
    page = (space.results / "report.html").read_text()
    assert page.count("<img") == 7 and all(
        link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page)
    )
    assert page.index("<table") < page.index("<h2") and all(
        f'id="{name}"' in page for name in TABLE_NAMES
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_latex_file_is_one_table_that_fits_the_page(space, tmp_path):
    tables = [path.read_text() for path in space.results.glob("tables/**/*.tex")]
    assert len(tables) > len(TABLES) and all(text.count("begin{tabular}") == 1 for text in tables)
    pages = "\\clearpage\n".join(tables)
    (tmp_path / "t.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{pages}\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout


def test_the_histograms_overlay_other_text_though_no_retention_set_mixes_it_in(space):
    settings = space.plan().graph.jobs["tables/retention.tsv"].settings
    assert settings["mixes"] == {"test": ["test"]}
    assert list(settings["histograms"]["spa_laplace"]["records"]) == ["test", "foreign"]


def files_under(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_an_archive_alone_gives_every_table_again_and_has_no_corpus_or_weights(
    twin, tmp_path_factory
):
    assert "archive.zip" in twin.run("archive")
    expected = files_under(twin.results / "tables")
    evaluated = "".join((twin.folder / name).read_text() for name in ("test.en", "rated.tsv"))
    training_lines = (twin.folder / "train.en").read_text(errors="replace").splitlines()
    unshared = [line for line in training_lines if len(line) > 40 and line not in evaluated]
    elsewhere = tmp_path_factory.mktemp("co-author")
    shutil.move(twin.results / "archive.zip", elsewhere)
    shutil.rmtree(twin.folder)
    twin.folder = elsewhere

    with zipfile.ZipFile(elsewhere / "archive.zip") as archive:
        names = archive.namelist()
        content = b"".join(map(archive.read, names))
    assert len(unshared) > 50 and not any(line.encode() in content for line in unshared)
    assert {"config.yaml", "report.html", "hypotheses/spa_laplace/seed1/test.txt"} <= set(names)
    of_training = ("models/", "selection/", "stores/", "corpus/data-bin")
    assert {name.split("/")[-1] for name in names if name.startswith(of_training)} == {
        "result.json",
        "unigrams.npy",
    }
    assert not any(name.startswith("bundles/") for name in names)

    command = ("tables", "archive.zip", "-o", "again")
    assert "--run-plugins" in twin.command(*command, succeeds=False)
    assert "byte for byte" in twin.command(*command, "--run-plugins")
    assert files_under(elsewhere / "again" / "tables") == expected


def test_comments_and_resources_rerun_nothing(space, tmp_path):
    config = space.config | {"engine": {"threads": 2}}
    (tmp_path / "edited.yaml").write_text(f"# a comment\n{yaml.safe_dump(config, sort_keys=False)}")
    options = ["--configfile", tmp_path / "edited.yaml", "--set-resources", "train:mem_mb=5"]
    assert space.pending(*options, "--", "all") == {}


def test_forcerun_takes_the_alias_of_the_training_rules(space):
    pending = space.pending("--forcerun=train", "--", "all")
    assert trainings(pending) == len(list(space.results.glob("models/*")))


ONE_STUDENT = {"train_student": 1, "decode": 3, "score": 1, "calibrate": 1, "check_student": 1}


@pytest.mark.parametrize(
    ("changes", "new_systems", "expected"),
    [
        ({"evaluation": {"bootstrap": 60}}, [], {}),
        ({"systems": {"spa_dirichlet": {"mu": 1e-5}}}, [], ONE_STUDENT),
        ({"systems": {"same": {"like": "spa_laplace"}}}, ["same"], {}),
        ({"systems": {"new": {"like": "spa_laplace", "lr": 1e-4}}}, ["new"], ONE_STUDENT),
        (
            {"data": {"ood": {"new": {"shuffle": "test"}}}},
            [],
            {"read_set": 1, "describe_set": 1, "decode": 19},
        ),
        # The second standard run is a member of the deep ensemble, and has translated the test set.
        (
            {"seeds": 2, "compare": ["standard"], "tables": ["quality"]},
            [],
            {"decode": 1, "calibrate": 1},
        ),
    ],
    ids=["report setting", "one mu", "alias", "system", "ood set", "seed"],
)
def test_a_change_runs_only_the_new_jobs(space, tmp_path, changes, new_systems, expected):
    config = copy.deepcopy(merged(space.config, changes))
    config["compare"] += new_systems
    (tmp_path / "changed.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    assert space.unfinished(config_file=tmp_path / "changed.yaml") == expected


def test_editing_a_plugin_retrains_its_system_alone(twin):
    with (twin.folder / "my plugin.py").open("a") as plugin:
        plugin.write("EDITED = True\n")
    pending = twin.pending()
    assert {rule: pending[rule] for rule in FOLDER_RULES if rule in pending} == {
        **ONE_STUDENT,
        "train_refit": 1,
    }
    assert pending["bundle"] == 1


def test_a_changed_corpus_or_bpe_retrains_everything(twin):
    trained = len(list(twin.results.glob("models/*")))
    twin.configure(twin.config | {"text": {"bpe_merges": 100}})
    assert trainings(twin.unfinished()) == trained and "tokenise" not in twin.unfinished()
    twin.configure(twin.config | {"text": {"bpe_merges": 120}})
    assert not twin.unfinished()
    targets = twin.folder / "train.de"
    targets.write_bytes(targets.read_bytes().replace(b"Hund", b"Wolf"))
    assert trainings(twin.unfinished()) == trained


def test_a_lost_table_is_rebuilt_from_records_alone_though_the_files_were_moved(space, twin):
    os.utime(twin.folder / "train.en")
    (twin.results / "tables" / "detection.tsv").unlink()
    output = twin.run("detection")
    assert re.findall(r"Finished jobid.*Rule: (\w+)", output) == ["tabulate_detection", "detection"]
    assert twin.table("detection") == space.table("detection")


def test_a_refit_that_stops_sampling_sets_aside_what_a_user_fitted_to_its_samples(twin):
    bundle = twin.results / "bundles" / "spa_laplace_refit" / "seed1"
    toy.write_lines(twin.folder / "mine.en", [source for source, _ in toy.pairs(60)])
    for estimator, is_kept in (("second_order", True), ("sampled", False)):
        twin.command("calibrate", "-m", bundle, "-i", "mine.en", "--estimator", estimator)
        calibration = (bundle / "calibration.json").read_bytes()
        twin.run(bundle_of("spa_laplace_refit"), "--force")
        assert ((bundle / "calibration.json").read_bytes() == calibration) == is_kept
    assert [path.read_bytes() for path in bundle.glob("calibration.*.json")] == [calibration]


def test_making_topk_again_stores_and_trains_nothing_though_the_stores_were_deleted(twin):
    shutil.rmtree(twin.results / "stores")
    output = twin.run("topk", "--force")
    assert re.findall(r"Finished jobid.*Rule: (\w+)", output) == ["tabulate_topk", "topk"]
    assert {(row["k"], row["store_bytes"]) for row in twin.table("topk")} == {
        ("8", ""),
        ("full", "0"),
    }


def test_the_claims_set_a_larger_ensemble_against_its_first_two_members(twin):
    by_size = {
        (row["metric"], row["members"]): float(row["value"]) for row in twin.table("ensemble_size")
    }
    systems = {"snapshot_ensemble": {"members": 3}}
    twin.configure(
        twin.config | {"compare": list(systems), "systems": systems, "tables": ["claims"]}
    )
    twin.run("claims")
    claimed = {
        row["figure"]: float(row["value"])
        for row in twin.table("claims")
        if "two members" in row["against"]
    }
    metrics = {"BLEU": "bleu", "mean AUROC of TU": "auroc_TU", "mean AUROC of KU": "auroc_KU"}
    expected = {
        figure: by_size[metric, "3"] - by_size[metric, "2"] for figure, metric in metrics.items()
    }
    assert claimed == pytest.approx(expected, abs=1e-3) and any(expected.values())


def test_training_time_warns_when_it_mixes_kinds_of_device(twin):
    (path,) = twin.results.glob("models/dirichlet-*/result.json")
    result = json.loads(path.read_text())
    result["spent"][f"models/{path.parent.name}"]["devices"] = ["another kind"]
    path.write_text(json.dumps(result))
    output = twin.run("--force", "results/toy/tables/quality.tsv")
    assert re.findall(r"training_time of (\w+) mixes", output) == ["spa_dirichlet"]


def test_later_seeds_take_the_first_seeds_choice_and_tables_gain_2std(twin):
    twin.configure(twin.config | {"seeds": 2, "compare": ["spa_gaussian"], "tables": ["quality"]})
    twin.run("quality")
    (row,) = twin.table("quality")
    assert row["seeds"] == "2" and float(row["bleu_2std"]) > 0
    bleus = [float(seed["bleu"]) for seed in twin.table("quality.seeds")]
    assert len(bleus) == 2 and sum(bleus) / 2 == pytest.approx(float(row["bleu"]), abs=1e-3)
    assert float(row["ci_low"]) < min(bleus) < max(bleus) < float(row["ci_high"])
    choice = twin.read("models/gaussian-seed2-*/job.json")["settings"]["choice"]
    assert choice.startswith("selection/gaussian-seed1")


def test_forcerun_computes_again_and_equal_results_cost_nothing_further(twin):
    sets = list(twin.results.glob("sets/text-*/set.json"))
    counts = list(twin.results.glob("sets/counts-*/result.json"))  # which are made from the sets
    before = {path: path.stat().st_mtime_ns for path in sets + counts}
    output = twin.run("--forcerun", "read_set", "--", "datasets")
    assert [path for path in before if path.stat().st_mtime_ns > before[path]] == sets
    assert counts and re.search(r"\| spa_laplace +\| 1 +\| done", output)
    assert "Data, with subwords a sentence" in output


@pytest.mark.parametrize(
    "arguments", [("--force", "diversity"), ("diversity", "--forcerun", "diversity")]
)
def test_forcing_a_table_makes_it_again_and_nothing_before_it(twin, arguments):
    def times():
        paths = [*twin.results.glob("*/*/done.json"), *twin.results.glob("tables/*.tsv")]
        return {path: path.stat().st_mtime_ns for path in paths}

    before = times()
    twin.run(*arguments)
    changed = {path.name for path, time in times().items() if time != before[path]}
    assert changed == {"diversity.tsv", "diversity.seeds.tsv"}


def test_clean_removes_only_what_the_config_no_longer_uses(twin):
    twin.configure(merged(twin.config, {"systems": {"s2d": {"noise": 0.2}}}))
    (old,) = twin.results.glob("models/s2d-*")
    assert old.name in twin.command("clean") and old.exists()
    twin.command("clean", "--delete")
    assert not old.exists()
    assert [system for system, state in twin.states().items() if state != "done"] == ["s2d"]
