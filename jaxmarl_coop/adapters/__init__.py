"""These modules connect our games and policies to other libraries. Each loads on request."""
