"""A head fitted to people's judgements: `quality`, `accepted` and each word's `error_probability`."""
