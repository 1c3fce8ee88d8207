"""Turns YAML files into one checked config, with every default filled in."""
