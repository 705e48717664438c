"""Rebuild the result tables of the manual. docs/models.md describes the command."""
