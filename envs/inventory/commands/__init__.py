"""The supply chain's commands, which serve any game that is `Itemised` or `Searched`."""
