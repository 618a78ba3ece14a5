"""Putting dbaudit into the user's own database."""
