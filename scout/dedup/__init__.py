"""Duplicates: MinHash proposes, embeddings may object, and a rule decides."""
