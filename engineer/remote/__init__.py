"""Attempts on a Ray cluster. Only `cluster` knows Ray."""
