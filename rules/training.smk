rule adopt:
    """Check and copy a pretrained checkpoint."""
    input:
        flow.needs("adopt"),
    output:
        flow.output("adopt"),
    log:
        flow.log("adopt"),
    localrule: True
    resources:
        mem_mb=8000,
        runtime=10,
        gpu=0,
    shell:
        COMMAND


rule train:
    """A standard run, one cycle, a student or a refit."""
    input:
        flow.needs("train"),
    output:
        flow.output("train"),
    log:
        flow.log("train"),
    threads: flow.threads
    priority: 10
    resources:
        mem_mb=32000,
        runtime=1440,
        gpu=flow.gpus,
    shell:
        COMMAND


rule store:
    """One shard of the teachers' top-k predictions."""
    input:
        flow.needs("store"),
    output:
        flow.output("store"),
    log:
        flow.log("store"),
    threads: flow.threads
    priority: 10
    resources:
        mem_mb=16000,
        runtime=120,
        gpu=flow.gpus,
    shell:
        COMMAND


rule select:
    """Choose among candidates on validation data."""
    input:
        flow.needs("select"),
    output:
        flow.output("select"),
    log:
        flow.log("select"),
    localrule: True
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        COMMAND
