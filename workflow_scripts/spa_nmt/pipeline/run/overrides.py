"""Resources and threads that are set for a name that stands for several rules."""

from typing import Any

from snakemake.resources import Resources

from spa_nmt.pipeline.plan.graph import ALIASES


def expand_aliases(workflow: Any) -> None:
    """A setting for a rule's own name wins over one for its alias."""
    settings = workflow.resource_settings
    resources, threads = dict(settings.overwrite_resources), dict(settings.overwrite_threads)
    for alias, rule in ((alias, rule) for alias, rules in ALIASES.items() for rule in rules):
        if alias in resources:
            resources[rule] = Resources(dict(resources[alias].items()) | dict(resources.get(rule, {}).items()))
        if alias in threads:
            threads.setdefault(rule, threads[alias])
    settings.overwrite_resources, settings.overwrite_threads = resources, threads
