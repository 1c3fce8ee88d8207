"""`spa serve`: LibreTranslate's interface with our figures, and a page for reviewing."""
