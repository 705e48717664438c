"""From a registered pair and its frame statistics to any window of the fused image."""
