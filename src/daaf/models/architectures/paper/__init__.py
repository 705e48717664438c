"""DAAF as published (arXiv 2504.10871).

Features are (N, C, H, W), and images are (N, 1, H, W) in [0, 1], with H and W multiples of 16.
The names of submodules and parameters are the tensor names in stored weights.
"""
