"""The workflow: its config, its plan, its stages and its runs."""
