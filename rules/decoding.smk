rule decode:
    """One model on one set. Not grouped: the SLURM plug-in would ask for a GPU for each member of a group."""
    input:
        flow.needs("decode"),
    output:
        flow.output("decode"),
    log:
        flow.log("decode"),
    threads: flow.threads
    resources:
        mem_mb=16000,
        runtime=30,
        gpu=flow.gpus,
    shell:
        COMMAND


rule calibrate:
    """The training set's encoder states, ood_score and its threshold."""
    input:
        flow.needs("calibrate"),
    output:
        flow.output("calibrate"),
    log:
        flow.log("calibrate"),
    threads: flow.threads
    resources:
        mem_mb=16000,
        runtime=30,
        gpu=flow.gpus,
    shell:
        COMMAND


rule bundle:
    """A folder that translates by itself."""
    input:
        flow.needs("bundles/{system}/seed{seed}/bundle.json"),
    output:
        flow.root + "/bundles/{system}/seed{seed}/bundle.json",
    log:
        flow.root + "/logs/bundles/{system}/seed{seed}/bundle.json.log",
    params:
        key=flow.key("bundles/{system}/seed{seed}/bundle.json"),
    localrule: True
    resources:
        mem_mb=16000,
        runtime=10,
        gpu=0,
    shell:
        COMMAND


rule bundles:
    input:
        flow.target("bundles"),
    localrule: True
