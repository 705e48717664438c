"""Outputs that carry temperatures: thermograms, isotherms and registered sensor values."""
