rule collect:
    """Read every training source. Leaves `source.txt` and `target.txt`."""
    output: flow.folder("collect")
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=2000, runtime=120, gpu=0
    shell: stage("corpus:collect")


rule self_translate:
    """A pretrained model translates text that has no target. Leaves `source.txt` and `target.txt`, or `set.json`."""
    input:
        checkpoints=made_by("import_model"),
        vocabulary=made_by("vocabulary"),
        corpus=made_by("collect"),
        set=made_by("read_set"),
    output: flow.folder("self_translate")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    resources: mem_mb=16000, runtime=240, gpu=flow.gpus("self_translate"), nodes=1
    shell: stage("self_translation:self_translate")


rule tokenise:
    """Moses and the length filters, on one shard. Leaves each side's `*.txt` and its words' `*.counts`."""
    input:
        corpus=made_by("collect", "self_translate"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("tokenise")
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=4000, runtime=120, gpu=0
    shell: stage("corpus:tokenise")


rule vocabulary:
    """Learn BPE and the dictionaries, or copy a pretrained model's.

    Leaves `text.json`, and `source.*` and `target.*` or `huggingface.*`.
    """
    input:
        shards=made_by("tokenise"),
    output: flow.folder("vocabulary")
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=8000, runtime=240, gpu=0
    shell: stage("corpus:vocabulary")


rule binarise:
    """BPE and ids, on one shard. Leaves each side's `*.ids` and `*.sizes`."""
    input:
        shard=made_by("tokenise"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("binarise")
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=2000, runtime=120, gpu=0
    shell: stage("corpus:binarise")


rule merge:
    """Join the shards into fairseq's data-bin. Leaves `dict.*.txt`, `*.bin`, `*.idx` and `unigrams.npy`."""
    input:
        parts=made_by("binarise"),
        valid=made_by("read_set", "self_translate"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("merge")
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=4000, runtime=60, gpu=0
    shell: stage("corpus:merge")


rule read_set:
    """Read one evaluation set. Leaves `set.json`."""
    output: flow.folder("read_set")
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=10, gpu=0
    shell: stage("sets:read_set")


rule read_labels:
    """Read one set of people's judgements. Leaves `labels.json`."""
    output: flow.folder("read_labels")
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=10, gpu=0
    shell: stage("sets:read_labels")


rule describe_set:
    """Count a set's tokens, and its overlap with the training data. Leaves them in its result."""
    input:
        set=made_by("read_set"),
        vocabulary=made_by("vocabulary"),
        corpus=made_by("collect"),
    output: flow.folder("describe_set")
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=10, gpu=0
    shell: stage("sets:describe_set")


rule prepare:
    input: flow.target("prepare")
    localrule: True
