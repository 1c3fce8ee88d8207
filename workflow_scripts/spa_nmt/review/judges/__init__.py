"""Larger models that read the translations that we doubt most. A new judge is one file here.

`base` says what a judge is, `trial` whether it can judge, `cascade` which rows it gets, and
`joining` what its penalty does to `risk`.

MetricX runs on the translator's network, so it is in `translate/metricx.py`.
"""
