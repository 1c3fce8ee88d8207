"""Models that transformers runs: a frozen base, and for each member an optional LoRA adapter.

Every language model is one, and so is an encoder-decoder that goes through SPA with adapters. Only
`description` and `checkpoint` can be imported without the extra `llm`.
"""
