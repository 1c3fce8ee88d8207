# The rules whose jobs leave a model.
MODEL_RULES = (
    "import_model",
    "train_standard",
    "train_cycle",
    "train_student",
    "train_refit",
    "train_further",
    "select",
)
TRAINED_FILES = ["last.pt", "average*.pt", "curves.json"]


rule import_model:
    """Check a pretrained model, and copy it: in our own format, or as the base of adapters."""
    input:
        vocabulary=made_by("vocabulary"),
    output: flow.folder("import_model", leaves=["model.pt", "members.base"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=16000, runtime=20, gpu=0
    shell: stage("models:import_model")


rule train_standard:
    """Train a standard or an S2D model from scratch, or a new adapter on a pretrained one."""
    input:
        corpus=made_by("merge"),
        start=made_by("import_model"),
        choice=made_by("select"),
    output: flow.folder("train_standard", leaves=TRAINED_FILES)
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("train_standard")
    priority: flow.priority("train_standard")
    resources: mem_mb=32000, runtime=1440, gpu=flow.gpus("train_standard"), nodes=1
    shell: stage("training:train")


rule train_cycle:
    """Train for one cycle of the learning rate, to a snapshot and the state for the next cycle."""
    input:
        corpus=made_by("merge"),
        start=made_by("import_model", "train_standard", "train_cycle"),
        continues=made_by("train_cycle"),
    output: flow.folder("train_cycle", leaves=["last.pt", "state.pt", "curves.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("train_cycle")
    priority: flow.priority("train_cycle")
    resources: mem_mb=32000, runtime=720, gpu=flow.gpus("train_cycle"), nodes=1
    shell: stage("training:train")


rule store:
    """Store the teachers' top-k predictions for one shard of the corpus."""
    input:
        corpus=made_by("merge"),
        teachers=made_by(*MODEL_RULES),
    output: flow.folder("store", leaves=["predictions.h5"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("store")
    priority: flow.priority("store")
    resources: mem_mb=16000, runtime=120, gpu=flow.gpus("store"), nodes=1
    shell: stage("storing:store")


rule train_student:
    """Distil stored or live teachers into one model."""
    input:
        corpus=made_by("merge"),
        start=made_by(*MODEL_RULES),
        teachers=made_by(*MODEL_RULES),
        stores=made_by("store"),
        choice=made_by("select"),
    output: flow.folder("train_student", leaves=TRAINED_FILES)
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("train_student")
    priority: flow.priority("train_student")
    resources: mem_mb=32000, runtime=1440, gpu=flow.gpus("train_student"), nodes=1
    shell: stage("training:train")


rule train_refit:
    """Fit only a scale head, on a frozen model."""
    input:
        corpus=made_by("merge"),
        start=made_by(*MODEL_RULES),
        teachers=made_by(*MODEL_RULES),
        stores=made_by("store"),
    output: flow.folder("train_refit", leaves=TRAINED_FILES)
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("train_refit")
    priority: flow.priority("train_refit")
    resources: mem_mb=24000, runtime=480, gpu=flow.gpus("train_refit"), nodes=1
    shell: stage("training:train")


rule select:
    """Choose among trained candidates on validation data."""
    input:
        candidates=made_by("train_standard", "train_student", "train_refit", "decode"),
        valid=made_by("read_set"),
    output: flow.folder("select", leaves=["model.pt"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=2000, runtime=10, gpu=0
    shell: stage("selection:select")
