"""BLEU, detection and retention, from decode records."""
