"""The hub, its journal, its client and the blob store."""
