"""Inference backends: ONNX Runtime for exported models, PyTorch for CUDA and checkpoints."""
