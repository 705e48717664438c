"""Geometry, tiling, color, threading and units, shared by every other package."""
