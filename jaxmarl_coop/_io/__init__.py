"""Reading and writing files: text, YAML, CSV, tensors and policies."""
