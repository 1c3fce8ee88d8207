"""Errors, atomic files, locations, progress, pages and plug-in loading."""
