"""Editors turn a brief into a prompt, and a reply into new file texts. They call no model and write no file."""
