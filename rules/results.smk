def shown_in_report(path):
    """Marks a table or a figure for Snakemake's own report, `spa run --report FILE`."""
    folder, file = path.split("/")
    return report(f"{flow.root}/{path}", category=folder.title(), labels={"file": file})


for name, table in TABLES.items():

    rule:
        """Write one table and its figures, from decode records."""
        name: f"tabulate_{name}"
        input:
            records=made_by("decode"),
            calibration=made_by("calibrate"),
            checks=made_by("check_student"),
            scores=made_by("score"),
            rulings=made_by("ask_judge", "run_metricx"),
            sets=made_by("read_set", "describe_set", "read_labels"),
            corpus=made_by("merge"),
            models=made_by(*MODEL_RULES),
            pretrained=made_by("import_model"),
            selection=made_by("select"),
            pool=made_by("hold_out", "choose_sentences"),
        output:
            [shown_in_report(path) for path in table.files()],
        log: flow.log(table.files()[0])
        benchmark: flow.benchmark(f"tables/{name}")
        params: key=flow.key(table.files()[0])
        localrule: True
        resources: mem_mb=4000, runtime=60, gpu=0
        shell: stage("publishing:tabulate")

    rule:
        name: name
        input: flow.target(name)
        localrule: True


rule write_report:
    """Gather the tables into one page that needs no other file."""
    input:
        tables=made_by(*(f"tabulate_{name}" for name in TABLES)),
        records=made_by("decode"),
        calibration=made_by("calibrate"),
        checks=made_by("check_student"),
        sets=made_by("read_set"),
        corpus=made_by("cut_corpus", "vocabulary", "merge"),
        models=made_by(*MODEL_RULES),
        pretrained=made_by("import_model"),
        selection=made_by("select"),
    output: report(f"{flow.root}/report.html", category="Report"), f"{flow.root}/headline.md"
    log: flow.log("report.html")
    benchmark: flow.benchmark("report")
    params: key=flow.key("report.html")
    localrule: True
    resources: mem_mb=4000, runtime=30, gpu=0
    shell: stage("publishing:write_report")


rule report:
    input: flow.target("report")
    localrule: True


rule write_hypotheses:
    """Write the translations as plain text: a file for each system, seed and set, and an index."""
    input:
        records=made_by("decode"),
    output: f"{flow.root}/hypotheses/index.tsv"
    log: flow.log("hypotheses/index.tsv")
    benchmark: flow.benchmark("hypotheses")
    params: key=flow.key("hypotheses/index.tsv")
    localrule: True
    resources: mem_mb=2000, runtime=10, gpu=0
    shell: stage("publishing:write_hypotheses")


rule hypotheses:
    input: flow.target("hypotheses")
    localrule: True


rule write_archive:
    """Pack the tables, and all that they are made from, into one file for a co-author."""
    input:
        tables=made_by(*(f"tabulate_{name}" for name in TABLES)),
        hypotheses=made_by("write_hypotheses"),
        records=made_by("decode"),
        calibration=made_by("calibrate"),
        checks=made_by("check_student"),
        scores=made_by("score"),
        rulings=made_by("ask_judge", "run_metricx"),
        sets=made_by("read_set", "describe_set", "read_labels"),
        corpus=made_by("vocabulary", "merge"),
        models=made_by(*MODEL_RULES),
        pretrained=made_by("import_model"),
        selection=made_by("select"),
        pool=made_by("hold_out", "choose_sentences"),
        **{"report.html": made_by("write_report")},
    output: f"{flow.root}/archive.zip"
    log: flow.log("archive.zip")
    benchmark: flow.benchmark("archive")
    params: key=flow.key("archive.zip")
    localrule: True
    resources: mem_mb=2000, runtime=60, gpu=0
    shell: stage("archiving:write_archive")


rule archive:
    input: flow.target("archive")
    localrule: True
