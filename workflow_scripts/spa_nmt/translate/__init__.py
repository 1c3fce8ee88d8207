"""Translating and scoring raw text with a bundle: `Translator`, its rows, and their writers.

A string goes through `composing` or `scoring`, which take it apart into plain sentences.
`decoding` runs the model on those, `measuring` makes a row of each, and `joining` puts the rows
together again. `judging` then asks the reviewer, and `repairing` looks for better translations.
"""
