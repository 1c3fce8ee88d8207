"""An experiment's whole graph of jobs, and its targets."""

from spa_nmt.artefacts import TABLES
from spa_nmt.errors import SpaError
from spa_nmt.experiment.config import Config
from spa_nmt.experiment.data_jobs import DataJobs
from spa_nmt.experiment.graph import Graph, Plan, Ref
from spa_nmt.experiment.model_jobs import ModelJobs
from spa_nmt.experiment.table_jobs import TableJobs

ON_REQUEST = ("topk", "ensemble_size", "overview", "claims")  # the first two train many more models


def make_plan(config: Config) -> Plan:
    plan = Plan(config, Graph(), {}, {})
    data = DataJobs(plan.graph, config)
    jobs = TableJobs(plan.graph, config, data, ModelJobs(plan.graph, config, data))
    plan.targets["prepare"] = [data.corpus]
    plan.targets["bundles"] = [bundle for name in config["compare"] for bundle in jobs.bundles(name)]
    for name in TABLES:
        try:
            plan.targets[name] = [jobs.table(name)]
        except SpaError as error:
            plan.unavailable[name] = str(error)
    usual = [name for name in TABLES if name in plan.targets and name not in ON_REQUEST]
    plan.targets["report"] = [jobs.report({name: Ref(plan.target(name)[0]) for name in config.get("tables", usual)})]
    plan.targets["all"] = [*plan.targets["report"], *plan.targets["bundles"]]
    for name in config["systems"].keys() - set(config["compare"]):
        try:
            jobs.bundles(name)  # so that any system's bundle can be asked for by its path
        except SpaError as error:
            plan.unavailable[f"bundles/{name}"] = str(error)
    return plan
