BUNDLE = "bundles/{system}/seed{seed}/bundle.json"


rule fit_encoder:
    """The Gaussians of ood_score's `encoder` recipe. Leaves `encoder.safetensors`."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        valid=made_by("read_set"),
    output: flow.folder("fit_encoder")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("fit_encoder"), nodes=1
    shell: stage("models:fit_encoder")


# Not grouped: the SLURM plug-in would ask for a GPU for each member of a group.
rule decode:
    """One model on one set. Leaves `records.npz`."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        encoder=made_by("fit_encoder"),
        set=made_by("read_set"),
    output: flow.folder("decode")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("decode"), nodes=1
    shell: stage("models:decode")


rule score:
    """One model on translations that people have judged. Leaves `records.npz`."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        encoder=made_by("fit_encoder"),
        labels=made_by("read_labels"),
    output: flow.folder("score")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("score"), nodes=1
    shell: stage("models:score")


rule calibrate:
    """Fit ood_score and its threshold. Leaves `training.safetensors` and `calibration.json`."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        corpus=made_by("merge"),
        valid=made_by("decode"),
        encoder=made_by("fit_encoder"),
    output: flow.folder("calibrate")
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads
    resources: mem_mb=16000, runtime=30, gpu=flow.gpus("calibrate"), nodes=1
    shell: stage("models:calibrate")


rule bundle:
    """A folder that translates by itself. Leaves `bundle.json`, and the files that docs/formats.md lists."""
    input:
        checkpoints=made_by(*MODEL_RULES),
        vocabulary=made_by("vocabulary"),
        calibration=made_by("calibrate"),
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
