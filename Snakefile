# The config becomes a graph of jobs, in spa_nmt.pipeline.plan. The rules declare what each kind of
# job reads, leaves and needs, and a plan that departs from them is refused.
import os
import sys

from snakemake.utils import min_version

min_version("9.27")

# A job on a cluster uses the copy of the package that was made when its run started, even if a
# Snakefile that includes this one has imported another.
if workflow.remote_exec:
    sys.path.insert(0, os.path.join(os.environ["SPA_RUN"], "code"))
    for module in [name for name in sys.modules if name.partition(".")[0] == "spa_nmt"]:
        del sys.modules[module]
else:
    sys.path.insert(0, os.path.join(str(workflow.current_basedir), "workflow_scripts"))

from spa_nmt.pipeline.run.declarations import made_by, stage
from spa_nmt.pipeline.run.flow import Flow
from spa_nmt.tables import TABLES

flow = Flow(workflow)  # reads and checks the config


rule all:
    input: flow.target("all")
    localrule: True
    default_target: True


rule preflight:
    """Try every kind of job on a little text, in a results folder of its own."""
    input: flow.target("preflight")
    localrule: True


include: "rules/corpus.smk"
include: "rules/training.smk"
include: "rules/decoding.smk"
include: "rules/acquisition.smk"
include: "rules/results.smk"

flow.connect()


onstart:
    flow.start()


onsuccess:
    flow.succeeded()


onerror:
    flow.failed()
