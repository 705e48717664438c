"""The highlight style: detection of compact warm targets, their outlines and their readings."""
