"""An experiment's whole graph of jobs, and its targets."""

from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.config.loading import Config
from spa_nmt.pipeline.plan.experiment import Experiment
from spa_nmt.pipeline.plan.graph import Graph, Plan, Ref
from spa_nmt.tables import TABLES, hypotheses, report


def make_plan(config: Config) -> Plan:
    plan = Plan(config, graph := Graph(), {}, {})
    experiment = Experiment(graph, config)
    models, context = experiment.models, {"vocabulary": experiment.data.vocabulary}
    plan.targets["prepare"] = [experiment.data.corpus]
    plan.targets["bundles"] = [
        models.bundle(name, seed) for name in config["compare"] for seed in models.seeds(name)
    ]
    for name, table in TABLES.items():
        try:
            settings = {
                "experiment": config["name"],
                "language": config["target_lang"],
                **table.inputs(experiment),
            }
            plan.targets[name] = [
                graph.publish(
                    f"tabulate_{name}",
                    table.files()[0],
                    f"table {name}",
                    settings,
                    table=name,
                    **context,
                )
            ]
        except SpaError as error:
            plan.unavailable[name] = str(error)
    usual = [
        name for name, table in TABLES.items() if name in plan.targets and not table.on_request
    ]
    settings = report.inputs(
        experiment, {name: Ref(plan.target(name)[0]) for name in config.get("tables", usual)}
    )
    plan.targets["report"] = [
        graph.publish("write_report", "report.html", "report", settings, **context)
    ]
    settings = hypotheses.inputs(
        experiment, {job.name for job in graph.behind(plan.targets["report"])}
    )
    plan.targets["hypotheses"] = [
        graph.publish("write_hypotheses", hypotheses.INDEX, "hypotheses", settings)
    ]
    plan.targets["all"] = [
        *plan.targets["report"],
        *plan.targets["bundles"],
        *plan.targets["hypotheses"],
    ]
    for name in config["systems"]:
        try:
            for seed in models.seeds(name):
                models.bundle(
                    name, seed
                )  # so that any system's bundle can be asked for by its path
        except SpaError as error:
            plan.unavailable[f"bundles/{name}"] = str(error)
    return plan
