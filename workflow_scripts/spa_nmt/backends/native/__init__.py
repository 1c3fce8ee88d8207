"""Search and scoring in C, for one model on an x86 CPU, without torch."""
