"""The live page: a small JSON API over the journal, and static files."""
