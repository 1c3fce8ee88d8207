"""Statistics: translation scores, detection, retention, agreement with people, and intervals."""
