"""Sensor values: calibration, normalization and palettes."""
