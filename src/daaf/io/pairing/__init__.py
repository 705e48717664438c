"""Pairing of infrared and visible files by their names."""
