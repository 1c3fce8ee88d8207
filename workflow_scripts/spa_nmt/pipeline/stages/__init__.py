"""What each job does, in the engine. A rule names one of the functions here as its stage."""
