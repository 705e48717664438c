"""Generated data: demo scenes, training scenes and simulated camera degradations."""
