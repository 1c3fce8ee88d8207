"""Plans an experiment's whole graph of jobs, and names the targets that a run can ask for."""

from collections.abc import Iterator
from contextlib import contextmanager

from spa_nmt.common.errors import SpaError
from spa_nmt.common.planned import Ref
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.config.preflight import preflight_config
from spa_nmt.pipeline.plan.archive import ARCHIVE, table_entry
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.graph import Plan
from spa_nmt.pipeline.plan.model_jobs import ModelJobs
from spa_nmt.pipeline.plan.pool_jobs import PoolJobs
from spa_nmt.pipeline.plan.rules import TABLE_RULE_PREFIX
from spa_nmt.tables import TABLES, acquisition, chosen, hypotheses, report
from spa_nmt.tables.experiment import Experiment
from spa_nmt.tables.provenance import shown_config
from spa_nmt.tables.table import TABLES_VERSION

PREFLIGHT = "preflight"


def make_plan(config: Config) -> Plan:
    plan = Plan(config)
    data = DataJobs(plan.graph, config)
    models = ModelJobs(plan.graph, config, data)
    experiment = Experiment(config, data, models, PoolJobs(plan.graph, config, data, models))
    targets = plan.targets

    with _unless_unavailable(plan, "prepare"):
        targets["prepare"] = [data.corpus_for("`prepare`")]
    if data.filtered:
        targets["filter"] = [data.filtered]
    else:
        plan.unavailable["filter"] = "`filter` needs data.filter, such as {keep: 0.8}. Add it."
    targets["bundles"] = [
        models.bundle(name, seed) for name in config["compare"] for seed in models.seeds(name)
    ]
    for name in TABLES:
        with _unless_unavailable(plan, name):
            targets[name] = [_plan_table(plan, experiment, name)]
    targets["report"] = [_plan_report(plan, experiment)]
    targets["hypotheses"] = [_plan_hypotheses(plan, experiment)]
    targets["archive"] = [_plan_archive(plan)]
    targets["all"] = [*targets["report"], *targets["bundles"], *targets["hypotheses"]]
    if "pool" in config["data"]:
        sentences = _plan_chosen(plan, experiment)
        plan.target(acquisition.NAME).append(sentences)
        targets["all"].append(sentences)
    plan.unavailable[PREFLIGHT] = "A preflight runs by itself. Name no other target beside it."

    # The bundle of a system that is not in `compare` can still be asked for by its path.
    for name in config["systems"]:
        with _unless_unavailable(plan, f"bundles/{name}"):
            for seed in models.seeds(name):
                models.bundle(name, seed)
    return plan


def make_preflight_plan(real_plan: Plan) -> Plan:
    """Returns the plan of a small copy of the experiment, which has a results folder of its own."""
    plan = make_plan(preflight_config(real_plan.config))
    del plan.unavailable[PREFLIGHT]
    plan.targets[PREFLIGHT] = plan.targets["all"]
    return plan


@contextmanager
def _unless_unavailable(plan: Plan, target: str) -> Iterator[None]:
    """Keeps the reason why the config cannot give a target, in case that target is asked for."""
    try:
        yield
    except SpaError as error:
        plan.unavailable[target] = str(error)


def _plan_table(plan: Plan, experiment: Experiment, name: str) -> Ref:
    table = TABLES[name]
    settings = {
        "experiment": plan.config["name"],
        "language": plan.config["target_lang"],
        # With these in its key, a stored table that is out of date is made again.
        "version": TABLES_VERSION,
        "columns": table.columns(),
        **table.inputs(experiment),
    }
    return plan.graph.publish(
        f"{TABLE_RULE_PREFIX}{name}",
        table.files()[0],
        f"table {name}",
        settings,
        table=name,
        vocabulary=experiment.data.vocabulary,
    )


def _plan_report(plan: Plan, experiment: Experiment) -> Ref:
    usual_tables = [
        name for name, table in TABLES.items() if name in plan.targets and not table.on_request
    ]
    tables = {name: Ref(plan.target(name)[0]) for name in plan.config.get("tables", usual_tables)}
    settings = report.inputs(experiment, tables)
    vocabulary = experiment.data.vocabulary
    return plan.graph.publish(
        "write_report", "report.html", "report", settings, vocabulary=vocabulary
    )


def _plan_hypotheses(plan: Plan, experiment: Experiment) -> Ref:
    jobs_of_report = {job.name for job in plan.jobs_for("report")}
    settings = hypotheses.inputs(experiment, jobs_of_report)
    return plan.graph.publish("write_hypotheses", hypotheses.INDEX, "hypotheses", settings)


def _plan_chosen(plan: Plan, experiment: Experiment) -> Ref:
    settings = chosen.inputs(experiment)
    return plan.graph.publish("write_chosen", chosen.INDEX, "the chosen sentences", settings)


def _plan_archive(plan: Plan) -> Ref:
    """It has the report's tables, and depends on all that they read."""
    (report_name,) = plan.targets["report"]
    table_files = plan.graph.jobs[report_name].settings["tables"]
    settings = {
        "config": shown_config(plan.config),
        "report": Ref(report_name),
        "hypotheses": Ref(hypotheses.INDEX),
        "table_files": table_files,
        "tables": {name: table_entry(plan.graph.jobs[file]) for name, file in table_files.items()},
    }
    return plan.graph.publish("write_archive", ARCHIVE, "archive", settings)
