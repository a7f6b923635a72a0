"""Calls to language models. Import the module that you need: the client is slow to load."""
