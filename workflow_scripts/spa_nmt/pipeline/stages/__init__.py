"""What each job does, in the engine. A rule names its function here."""
