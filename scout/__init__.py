"""The Scout reads feeds and pages, and quotes them."""
