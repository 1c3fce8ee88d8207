"""`acquisition`: the BLEU that each way of choosing sentences from data.pool buys."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from spa_nmt.common.errors import SpaError
from spa_nmt.common.planned import PlannedModel, Ref
from spa_nmt.evaluation.seeds import Statistic
from spa_nmt.tables.baseline import lead_text, paired_columns
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.grids import Grid, bracketed, grouped, listed
from spa_nmt.tables.table import PairedRow, SeedColumns, Table
from spa_nmt.tables.task import Task
from spa_nmt.tables.translations import bleu_scorers, resampled_bleu


class Ranking(NamedTuple):
    """What orders the pool's sentences."""

    role: str  # the key of the `acquisition` section that names the system
    measure: str


NAME = "acquisition"
POOL = "pool"  # what the pool is called among the sets, and so the test set that is held out of it
USUAL_SHARE = 0.1  # of the pool's words, which each way buys unless `words` is set
RANDOM = "random"
WAYS = {
    RANDOM: None,
    "TU": Ranking("start", "TU"),
    "student_KU": Ranking("student", "KU"),
    "ensemble_KU": Ranking("ensemble", "KU"),
    "ood_score": Ranking("start", "ood_score"),
}
# The two rows that buy nothing: the model as it was, and the same after training on old pairs.
START = "start"
NOTHING = "nothing"
_DOMAINS_IN_WORDS = {"pool": "the pool's domain", "first": "the first domain"}


@dataclass(kw_only=True)
class Row(PairedRow):
    """Without references in the pool, a row has only its first three columns and `seeds`."""

    LEAD_FOLLOWS = "ci_high"
    BASELINE_FOLLOWS = "seeds"

    way: str
    sentences: float
    words: float
    domain: str | None = None
    test_set: str | None = None
    bleu: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    vs_tu: float | None = None
    vs_tu_ci_low: float | None = None
    vs_tu_ci_high: float | None = None
    seeds: int


def choices(experiment: Experiment) -> dict[str, list[Ref]]:
    """Plans each way's choice of sentences, at each seed."""
    if "pool" not in experiment.config["data"]:
        raise SpaError(f"`{NAME}` needs text to choose from.", "Add data.pool.")
    pool = experiment.pool
    ways = experiment.config[NAME]["by"]
    return {way: [pool.choice(way, seed) for seed in pool.seeds] for way in ways}


def inputs(experiment: Experiment) -> Inputs:
    chosen = choices(experiment)
    pool = experiment.pool
    if not pool.is_translated:
        return {"choices": chosen, "references": {}, "baseline": RANDOM}
    first_tests = [name for name in experiment.scored if name not in pool.tests]
    references = {**pool.tests, **{name: experiment.data.sets[name] for name in first_tests}}

    def run(model: PlannedModel) -> Inputs:
        decode = experiment.models.records
        return {"records": {name: decode(model, name, text) for name, text in references.items()}}

    systems = {START: [run(pool.model("start", seed)) for seed in pool.seeds]}
    for way in (NOTHING, *chosen):
        systems[way] = [run(pool.trained(way, seed)) for seed in pool.seeds]
    return {
        "choices": chosen,
        "references": references,
        "domains": {name: "pool" if name in pool.tests else "first" for name in references},
        "systems": systems,
        "lineages": dict.fromkeys(systems, "own seed"),
        "baseline": RANDOM,
        **experiment.evaluation("bootstrap"),
    }


def _row(task: Task, way: str, bleu: Statistic | None = None, **columns: Any) -> Row:
    jobs = task["choices"].get(way)
    by_seed = {
        count: [task.result(job)[count] for job in jobs]
        if jobs
        else [0] * len(task["systems"][way])
        for count in ("sentences", "words")
    }
    if bleu:
        by_seed["bleu"] = bleu.by_seed
        columns["bleu"] = bleu.value
        columns["ci_low"], columns["ci_high"] = bleu.interval()
    return Row(
        way=way,
        sentences=fmean(by_seed["sentences"]),
        words=fmean(by_seed["words"]),
        **columns,
        seeds=len(by_seed["words"]),
        by_seed=by_seed,
    )


def _leads(bleus: dict[str, Statistic], way: str) -> dict[str, Any]:
    """Tests every row against a random choice, and the other measures against TU as well."""
    columns = {}
    if RANDOM in bleus and way != RANDOM:
        columns = paired_columns(bleus[way], bleus[RANDOM], RANDOM)
    if "TU" in bleus and WAYS.get(way) and way != "TU":
        lead = bleus[way] - bleus["TU"]
        columns["vs_tu"] = lead.value
        columns["vs_tu_ci_low"], columns["vs_tu_ci_high"] = lead.interval()
    return columns


def rows(task: Task) -> Iterator[Row]:
    if not task["references"]:
        yield from (_row(task, way) for way in task["choices"])
    for name, scorer in bleu_scorers(task).items():
        bleus = resampled_bleu(task, name, scorer)
        domain = task["domains"][name]
        for way, bleu in bleus.items():
            yield _row(task, way, bleu, domain=domain, test_set=name, **_leads(bleus, way))


def _cells(row: Row) -> dict[str, str]:
    return {
        "Way": row.way,
        "Sentences": f"{row.sentences:,.0f}",
        "Words": f"{row.words:,.0f}",
        "BLEU": bracketed(".1f", row.bleu, row.ci_low, row.ci_high),
        "Minus random": lead_text(row),
        "Minus TU": bracketed("+.1f", row.vs_tu, row.vs_tu_ci_low, row.vs_tu_ci_high),
    }


def _title(row: Row) -> str:
    if not row.domain:
        return "The sentences that each way chose for a translator, which are under chosen/"
    test_set = "a held-out part of the pool" if row.test_set == POOL else row.test_set
    return f"BLEU on {test_set}, {_DOMAINS_IN_WORDS[row.domain]}, by way of choosing (95% interval)"


def layout(rows: list[Row]) -> list[Grid]:
    return [
        listed(_title(some[0]), list(map(_cells, some))).named(test_set or "all")
        for test_set, some in grouped(rows, "test_set")
    ]


TABLE = Table(
    NAME,
    Row,
    inputs,
    rows,
    layout,
    seed_columns=SeedColumns(("way", "test_set"), ("sentences", "words", "bleu")),
    title="What to translate next",
    options={
        "by": {"type": "array", "items": {"enum": list(WAYS)}, "minItems": 1, "uniqueItems": True},
        "words": {"$ref": "count"},
        "start": {"$ref": "name"},
        "student": {"$ref": "name"},
        "ensemble": {"$ref": "name"},
        "test": {"$ref": "names"},
        "epochs": {"$ref": "count"},
        "lr": {"$ref": "rate"},
        "replay": {"type": "number", "minimum": 0, "maximum": 1000},
    },
)
