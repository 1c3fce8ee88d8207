"""`Translator`, its rows, and their writers."""
