"""Removal of stripes, bad pixels and noise from each image, on its own grid."""
