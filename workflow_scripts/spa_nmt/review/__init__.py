"""Judges translations, whoever made them. It takes texts and decode records, and knows no model."""
