"""Finds candidates. No bound depends on it."""
