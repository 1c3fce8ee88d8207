"""Measures of how unsure a model is of a token or a sentence, and the calibration of ood_score."""
