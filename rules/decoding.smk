BUNDLE = "bundles/{system}/seed{seed}/bundle.json"
# On SLURM the driver submits these short jobs in batches, and a batch gets the resources of one.
# Snakemake's own `group` would ask for a GPU for each member.


rule fit_encoder:
    """Fit the Gaussians that the recipes `leverage` and `encoder` measure sources against."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        valid=made_by("read_set"),
    output: flow.folder("fit_encoder", leaves=["encoder.safetensors"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("fit_encoder")
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("fit_encoder"), nodes=1
    shell: stage("models:fit_encoder")


rule decode:
    """Translate one set with one model, and record its uncertainty."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        encoder=made_by("fit_encoder"),
        set=made_by("read_set", "hold_out", "gather_pool"),
    output: flow.folder("decode", leaves=["records.npz"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("decode")
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("decode"), nodes=1
    shell: stage("models:decode")


rule score:
    """Record one model's uncertainty about translations that people have judged."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        encoder=made_by("fit_encoder"),
        labels=made_by("read_labels"),
    output: flow.folder("score", leaves=["records.npz"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("score")
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("score"), nodes=1
    shell: stage("models:score")


rule ask_judge:
    """Have a model on a server read a rated set. Compute nodes may have no way to reach it."""
    input:
        labels=made_by("read_labels"),
    output: flow.folder("ask_judge", leaves=["rulings.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=1440, gpu=0
    shell: stage("rulings:ask_judge")


rule run_metricx:
    """Have MetricX read a rated set."""
    input:
        labels=made_by("read_labels"),
    output: flow.folder("run_metricx", leaves=["rulings.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("run_metricx")
    resources: mem_mb=16000, runtime=120, gpu=flow.gpus("run_metricx"), nodes=1
    shell: stage("rulings:run_metricx")


rule calibrate:
    """Fit ood_score, and the threshold above which a source is flagged."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        corpus=made_by("merge"),
        valid=made_by("decode"),
        encoder=made_by("fit_encoder"),
    output: flow.folder("calibrate", leaves=["training.safetensors", "calibration.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("calibrate")
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("calibrate"), nodes=1
    shell: stage("models:calibrate")


rule check_student:
    """Set a student's KU against its teacher's, on its translations of the validation set."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        teachers=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        valid=made_by("decode"),
    output: flow.folder("check_student", leaves=[])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("check_student")
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("check_student"), nodes=1
    shell: stage("checking:check_student")


rule bundle:
    """Write a folder that translates by itself. docs/formats.md lists its files."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        calibration=made_by("calibrate"),
        check=made_by("check_student"),
        validation=made_by("read_set", "decode"),
    output: f"{flow.root}/{BUNDLE}"
    log: flow.log(BUNDLE)
    benchmark: flow.benchmark(BUNDLE)
    params: key=flow.key(BUNDLE)
    resources: mem_mb=16000, runtime=10, gpu=0
    shell: stage("models:bundle")


rule bundles:
    input: flow.target("bundles")
    localrule: True
