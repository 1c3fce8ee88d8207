for name, table in TABLES.items():

    rule:
        """One table, from decode records. Leaves its `*.tsv`, `*.md` and `*.tex`, and its figures' `*.pdf` and `*.png`."""
        name: f"tabulate_{name}"
        input:
            records=made_by("decode"),
            calibration=made_by("calibrate"),
            scores=made_by("score"),
            sets=made_by("read_set", "describe_set", "read_labels"),
            corpus=made_by("merge"),
            models=made_by(*MODEL_RULES),
            pretrained=made_by("import_model"),
            selection=made_by("select"),
            stores=made_by("store"),
        output:
            [
                report(f"{flow.root}/{path}", category=path.split("/")[0].title(), labels={"file": path.split("/")[1]})
                for path in table.files()
            ],
        log: flow.log(table.files()[0])
        benchmark: flow.benchmark(f"tables/{name}")
        params: key=flow.key(table.files()[0])
        localrule: True
        resources: mem_mb=4000, runtime=60, gpu=0
        shell: stage("tables:tabulate")

    rule:
        name: name
        input: flow.target(name)
        localrule: True


rule write_report:
    """One self-contained page. Leaves `report.html` and `headline.md`."""
    input:
        tables=made_by(*(f"tabulate_{name}" for name in TABLES)),
        records=made_by("decode"),
        calibration=made_by("calibrate"),
        sets=made_by("read_set"),
        corpus=made_by("vocabulary", "merge"),
        models=made_by(*MODEL_RULES),
        pretrained=made_by("import_model"),
        selection=made_by("select"),
    output: report(f"{flow.root}/report.html", category="Report"), f"{flow.root}/headline.md"
    log: flow.log("report.html")
    benchmark: flow.benchmark("report")
    params: key=flow.key("report.html")
    localrule: True
    resources: mem_mb=4000, runtime=30, gpu=0
    shell: stage("tables:write_report")


rule report:
    input: flow.target("report")
    localrule: True


rule write_hypotheses:
    """Translations as plain text. Leaves `index.tsv`, and a file for each system, seed and set."""
    input:
        records=made_by("decode"),
    output: f"{flow.root}/hypotheses/index.tsv"
    log: flow.log("hypotheses/index.tsv")
    benchmark: flow.benchmark("hypotheses")
    params: key=flow.key("hypotheses/index.tsv")
    localrule: True
    resources: mem_mb=2000, runtime=10, gpu=0
    shell: stage("tables:write_hypotheses")


rule hypotheses:
    input: flow.target("hypotheses")
    localrule: True
