"""What each job does, in the engine."""
