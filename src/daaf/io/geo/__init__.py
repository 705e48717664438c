"""Georeferenced rasters: GeoTIFF tags, sidecar files and mosaics."""
