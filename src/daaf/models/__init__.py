"""Models: manifests, loading, inference backends, architectures and the built-in weights."""
