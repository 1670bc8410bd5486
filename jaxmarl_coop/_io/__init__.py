"""Reading and writing files: text, YAML, JSON, CSV, tensors and policies."""
