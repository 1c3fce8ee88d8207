"""Backends turn token ids into decode records, by a beam search or by scoring a given target."""
