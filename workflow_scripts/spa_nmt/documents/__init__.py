"""Files of strings, translated and marked for review in place."""
