"""The backend that sends its sentences to an OpenAI-compatible server."""
