"""Each folder here holds one game, which `jaxmarl_coop.make` builds by name."""
