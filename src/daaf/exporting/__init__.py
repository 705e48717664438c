"""Exports networks to ONNX: as a model directory, or as one end-to-end graph."""
