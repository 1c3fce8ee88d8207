"""Reading, cleaning and segmenting text."""
