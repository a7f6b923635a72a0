"""Working memory: what goes into a prompt."""
