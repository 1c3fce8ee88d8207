"""Fixtures that several subjects share are in fixtures/. Each imports its needs as it runs."""

pytest_plugins = ["fixtures.commands", "fixtures.fairseq_models", "fixtures.huggingface_models"]
