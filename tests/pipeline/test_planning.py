"""What is worked out before a run on a cluster: its batches, its time and its systems' costs."""

import graphlib
import random
import re
import subprocess

import pytest

import toy
from spa_nmt.cli.main import main
from spa_nmt.common.slurm import seconds_in
from spa_nmt.pipeline.plan.graph import Job
from spa_nmt.pipeline.plan.rules import GPU_RULES, SHORT_RULES
from spa_nmt.pipeline.run import batches
from spa_nmt.pipeline.run.clock import clock_seconds
from spa_nmt.pipeline.run.cluster.submissions import Submissions
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.launch import plan_for
from workspace import BIN, ROOT, markdown_rows

pytestmark = pytest.mark.driver


@pytest.fixture
def wmt16(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["init", ".", "--preset", "wmt16_en_de"]) == 0
    return plan_for([], {}, "cuda")


def test_the_short_gpu_jobs_of_the_papers_tables_take_under_sixty_submissions(wmt16):
    jobs = wmt16.jobs_for("quality", "detection")
    assert sum(job.rule == "decode" for job in jobs) == 437
    rules = [batch[0].rule for batch in batches.batches_of(wmt16, jobs, Estimator(wmt16))]
    assert sum(rule in SHORT_RULES and rule in GPU_RULES for rule in rules) < 60


@pytest.mark.parametrize("seed", range(5))
def test_whatever_is_left_to_do_no_batch_waits_for_itself(wmt16, seed):
    rng = random.Random(seed)
    jobs = wmt16.jobs_for("all")
    finished = wmt16.graph.behind(job.name for job in rng.sample(jobs, 10 * seed))
    finished_names = {job.name for job in finished}
    pending = [job for job in jobs if job.name not in finished_names]
    planned = batches.batches_of(wmt16, pending, Estimator(wmt16))

    batch_of = {job.name: number for number, batch in enumerate(planned) for job in batch}
    assert sum(map(len, planned)) == len(batch_of) == len(pending)
    needs = {
        number: {batch_of[name] for job in batch for name in job.needs if name in batch_of}
        for number, batch in enumerate(planned)
    }
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(planned)
    for batch in planned:
        assert len({job.rule for job in batch}) == 1
        assert len(batch) == 1 or batch[0].rule in SHORT_RULES


def test_a_slow_models_decoding_is_not_packed_beyond_the_time_limit(wmt16):
    wmt16.config["engine"]["device"] = "cpu"
    estimator = Estimator(wmt16)
    jobs = [job for job in wmt16.jobs_for("quality") if job.rule == "decode"]
    assert min(estimator.cost(job).seconds for job in jobs) > batches.BATCH_SECONDS / 2
    assert len(batches.batches_of(wmt16, jobs, estimator)) == len(jobs)


def made_job(name, seconds, gpus=1, needs=()):
    settings = {"seconds": seconds, "gpus": gpus}
    return Job("train_standard", f"jobs/{name}", "", settings, {"in": [f"jobs/{n}" for n in needs]})


def on_the_clock(jobs, gpu_count):
    return clock_seconds(
        jobs, lambda job: job.settings["seconds"], lambda job: job.settings["gpus"], gpu_count
    )


def test_the_clock_in_cases_that_have_a_closed_form():
    apart = [made_job(number, 10) for number in range(5)]
    assert [on_the_clock(apart, count) for count in (1, 2, 4, 5, 9)] == [50, 30, 20, 10, 10]
    chain = [made_job(0, 99, gpus=0), made_job(1, 40, 4, [0]), made_job(2, 6, 1, [1])]
    assert on_the_clock(chain, 4) == 16
    assert on_the_clock([made_job(0, 30, gpus=3), made_job(1, 30, gpus=3)], 4) == 20


@pytest.mark.parametrize("seed", range(10))
def test_the_clock_lies_within_grahams_bounds(seed):
    rng = random.Random(seed)
    jobs = []
    ends = []  # with a GPU for every job
    for number in range(40):
        needs = rng.sample(range(number), min(number, rng.randrange(3)))
        seconds = rng.uniform(1, 100)
        jobs.append(made_job(number, seconds, needs=needs))
        ends.append(seconds + max((ends[need] for need in needs), default=0))
    even_share = sum(job.settings["seconds"] for job in jobs) / 3
    assert max(even_share, *ends) - 1e-9 <= on_the_clock(jobs, 3) <= even_share + max(ends)
    assert on_the_clock(jobs, 40) == pytest.approx(max(ends))


def test_the_plan_gives_the_days_on_so_many_gpus_and_each_systems_cost(wmt16, tmp_path, capsys):
    def shown(*options):
        assert main(["plan", "--profile", "slurm", *options, "quality", "detection"]) == 0
        output = capsys.readouterr().out
        rows = {name: cells for name, *cells in markdown_rows(output)}
        return rows, float(re.search(r"takes ([\d.]+) days", output)[1])

    rows, days_on_one = shown("--gpus", "1")
    assert days_on_one == pytest.approx(float(rows["total"][-1]) / 24, abs=0.06)
    alone = {name: float(rows[name][0]) for name in wmt16.config["compare"]}
    saved = {name: float(rows[name][1]) for name in wmt16.config["compare"]}
    assert saved["s2d"] == alone["s2d"]  # it shares nothing
    assert saved["spa_laplace"] < 1  # its refit needs it all the same
    assert alone["spa_laplace_refit"] == pytest.approx(
        alone["spa_laplace"] + saved["spa_laplace_refit"], abs=0.1
    )

    _, days_on_four = shown("--gpus", "4")
    assert days_on_one / 4 < days_on_four < days_on_one / 3.5
    profile = tmp_path / "slurm" / "config.yaml"
    profile.write_text(profile.read_text().replace("# resources:", "resources:"))
    assert shown()[1] == days_on_four
    profile.write_text(profile.read_text().replace("# gpu: 4", "gpu: 8"))
    assert main(["plan", "--profile", "slurm"]) == 1
    assert "asks for 8 GPU(s), and the whole run may use 4" in capsys.readouterr().err


@pytest.mark.parametrize(("targets", "last_rule"), [([], "write_report"), (["quality"], "quality")])
def test_plain_snakemake_works_in_a_folder_from_init(tmp_path, targets, last_rule):
    assert main(["init", str(tmp_path), "--preset", "demo"]) == 0
    command = [BIN / "snakemake", "--profile", "slurm", *targets, "-n", "--executor", "local"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(rf"^{last_rule} +1$", done.stdout + done.stderr, re.MULTILINE)


def test_a_variant_that_nothing_uses_is_named(plan, monkeypatch):
    warnings = []
    monkeypatch.setattr("spa_nmt.common.progress.log.warning", warnings.append)
    variants = {
        "forgotten": {"like": "spa_laplace", "epochs": 2},
        "pattern": {"like": "spa_laplace", "epochs": 3},
        "teachers": {"like": "snapshot_ensemble", "members": 3},
        "compared": {"like": "pattern", "teacher": "teachers"},
    }
    plan(toy.tiny_config(systems=variants))
    assert not warnings
    plan(toy.tiny_config(systems=variants, compare=["compared"]))
    (warning,) = warnings
    assert "systems.forgotten is not in `compare`" in warning


@pytest.mark.parametrize(
    ("printed", "seconds"),
    [
        ("0:07\n", 7),
        ("59:00", 3540),
        ("23:59:59", 86399),
        ("13-01:00:05", 1126805),
        ("UNLIMITED", None),
        ("INVALID", None),
        ("", None),
    ],
)
def test_the_time_left_is_read_as_squeue_prints_it(printed, seconds):
    assert seconds_in(printed) == seconds


def test_version_1_of_the_submissions_opens_and_tells_progress(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = Submissions(ROOT / "tests" / "formats" / "submissions_v1").by_output.values()
    assert (first.slurm_id, second.slurm_id, first.attempt) == ("23", "23", 1)
    output = tmp_path / first.output
    output.parent.mkdir(parents=True)
    assert not first.has_made_progress()
    output.with_name("state.pt").touch()
    assert first.has_made_progress() and not first.has_finished()
    output.touch()
    assert first.has_finished() and not second.has_made_progress()
