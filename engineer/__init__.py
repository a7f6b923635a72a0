"""The Engineer edits, proves and lands one node at a time."""
