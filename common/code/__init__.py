"""A syntax index of a repository."""
