MODEL_RULES = ("import_model", "train_standard", "train_cycle", "train_student", "train_refit", "select")


rule import_model:
    """Check and copy a pretrained model. Leaves `model.pt`."""
    input:
        vocabulary=made_by("vocabulary"),
    output: flow.folder("import_model")
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=16000, runtime=20, gpu=0
    shell: stage("models:import_model")


rule train_standard:
    """Train a standard or an S2D model from scratch. Leaves `last.pt`, each `average*.pt` and `curves.json`."""
    input:
        corpus=made_by("merge"),
        choice=made_by("select"),
    output: flow.folder("train_standard")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    priority: 10
    resources: mem_mb=32000, runtime=1440, gpu=flow.gpus("train_standard"), nodes=1
    shell: stage("training:train")


rule train_cycle:
    """One cycle of the learning rate. Leaves the snapshot `last.pt`, `state.pt` for the next, and `curves.json`."""
    input:
        corpus=made_by("merge"),
        start=made_by("import_model", "train_standard", "train_cycle"),
        continues=made_by("train_cycle"),
    output: flow.folder("train_cycle")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    priority: 10
    resources: mem_mb=32000, runtime=720, gpu=flow.gpus("train_cycle"), nodes=1
    shell: stage("training:train")


rule store:
    """One shard of the teachers' top-k predictions. Leaves `predictions.h5`."""
    input:
        corpus=made_by("merge"),
        teachers=made_by(*MODEL_RULES),
    output: flow.folder("store")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    priority: 10
    resources: mem_mb=16000, runtime=120, gpu=flow.gpus("store"), nodes=1
    shell: stage("storing:store")


rule train_student:
    """Distil stored or live teachers. Leaves `last.pt`, each `average*.pt` and `curves.json`."""
    input:
        corpus=made_by("merge"),
        start=made_by(*MODEL_RULES),
        teachers=made_by(*MODEL_RULES),
        stores=made_by("store"),
        choice=made_by("select"),
    output: flow.folder("train_student")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    priority: 10
    resources: mem_mb=32000, runtime=1440, gpu=flow.gpus("train_student"), nodes=1
    shell: stage("training:train")


rule train_refit:
    """Fit a scale head alone, on a frozen model. Leaves `last.pt`, each `average*.pt` and `curves.json`."""
    input:
        corpus=made_by("merge"),
        start=made_by(*MODEL_RULES),
        teachers=made_by(*MODEL_RULES),
        stores=made_by("store"),
    output: flow.folder("train_refit")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    priority: 10
    resources: mem_mb=24000, runtime=480, gpu=flow.gpus("train_refit"), nodes=1
    shell: stage("training:train")


rule select:
    """Choose among candidates on validation data. Leaves `model.pt`."""
    input:
        candidates=made_by("train_standard", "train_student", "train_refit", "decode"),
        valid=made_by("read_set"),
    output: flow.folder("select")
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=2000, runtime=10, gpu=0
    shell: stage("selection:select")
