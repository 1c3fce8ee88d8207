"""Search and forced scoring."""
