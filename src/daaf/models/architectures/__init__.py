"""The PyTorch networks. The ONNX graphs are exported from these modules.

Three kinds of names here are stored in users' files, and cannot change: the attributes that hold
parameters (tensor names), the fields of the configs, and the parameters of each graph.
"""
