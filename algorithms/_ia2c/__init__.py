"""IA2C: actor-critics that each filter what the others do."""
