"""Long-term memory, for each repository. Only the Architect's review adds to it."""
