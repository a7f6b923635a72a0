"""The embedded model: a Hugging Face model, converted once and served on loopback."""
