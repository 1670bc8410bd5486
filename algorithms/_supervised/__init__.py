"""The supervised core, behind behaviour cloning and belief models."""
