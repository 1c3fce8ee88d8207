"""Trains a LoRA adapter, and any scale head, on a frozen model that transformers runs."""
