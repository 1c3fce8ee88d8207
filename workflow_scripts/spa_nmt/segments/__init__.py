"""Strings as software holds them: their markup, their sentences and what a model is shown."""
