"""The games, one folder each. `jaxmarl_coop.make` builds them by name."""
