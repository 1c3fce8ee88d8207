"""Training with fairseq's trainer: its setup, our additions to it, and the loop that drives it."""
