"""Summaries of response times."""
