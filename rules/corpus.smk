rule collect:
    """Read every training source into one pair of files."""
    input:
        flow.needs("collect"),
    output:
        flow.output("collect"),
    log:
        flow.log("collect"),
    resources:
        mem_mb=2000,
        runtime=120,
        gpu=0,
    shell:
        COMMAND


rule tokenise:
    """Moses and the length filters, on one shard."""
    input:
        flow.needs("tokenise"),
    output:
        flow.output("tokenise"),
    log:
        flow.log("tokenise"),
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=0,
    shell:
        COMMAND


rule vocabulary:
    """Learn BPE and the dictionaries, or copy a pretrained model's."""
    input:
        flow.needs("vocabulary"),
    output:
        flow.output("vocabulary"),
    log:
        flow.log("vocabulary"),
    resources:
        mem_mb=8000,
        runtime=240,
        gpu=0,
    shell:
        COMMAND


rule binarise:
    """BPE and ids, on one shard."""
    input:
        flow.needs("binarise"),
    output:
        flow.output("binarise"),
    log:
        flow.log("binarise"),
    resources:
        mem_mb=2000,
        runtime=120,
        gpu=0,
    shell:
        COMMAND


rule merge:
    """Join the shards into fairseq's data-bin."""
    input:
        flow.needs("merge"),
    output:
        flow.output("merge"),
    log:
        flow.log("merge"),
    localrule: True
    resources:
        mem_mb=4000,
        runtime=60,
        gpu=0,
    shell:
        COMMAND


rule read_set:
    """One evaluation set."""
    input:
        flow.needs("read_set"),
    output:
        flow.output("read_set"),
    log:
        flow.log("read_set"),
    localrule: True
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        COMMAND


rule describe_set:
    """Its token counts, and its overlap with the training data."""
    input:
        flow.needs("describe_set"),
    output:
        flow.output("describe_set"),
    log:
        flow.log("describe_set"),
    localrule: True
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        COMMAND


rule prepare:
    input:
        flow.target("prepare"),
    localrule: True
