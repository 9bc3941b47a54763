"""Hivemind: the Ollama machines on a LAN as one fast, dependable model, with a coding agent on top."""

__version__ = "0.1.0"
