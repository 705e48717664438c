"""One `Task` per training stage: its sampler, its trainable parameters and its losses."""
