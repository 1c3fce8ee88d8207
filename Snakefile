# spa-nmt. The config becomes a graph of jobs (spa_nmt.experiment), and the rules wire it to Snakemake.
import os
import sys

from snakemake.utils import min_version

min_version("9.27")

# A job on a cluster uses the copy of the package that was made when its run started.
if workflow.remote_exec:
    sys.path.insert(0, os.path.join(os.environ["SPA_RUN"], "code"))
else:
    sys.path.insert(0, os.path.join(workflow.basedir, "workflow_scripts"))

from spa_nmt.artefacts import TABLES
from spa_nmt.driver.workflow import COMMAND, Flow

flow = Flow(workflow)  # reads and checks the config


rule all:
    input:
        flow.target("all"),
    localrule: True
    default_target: True


include: "rules/corpus.smk"
include: "rules/training.smk"
include: "rules/decoding.smk"
include: "rules/results.smk"


onstart:
    flow.start()


onsuccess:
    flow.succeeded()


onerror:
    flow.failed()
