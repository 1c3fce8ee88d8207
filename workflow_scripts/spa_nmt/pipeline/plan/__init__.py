"""Turns a config into a graph of jobs."""
