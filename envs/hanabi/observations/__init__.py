"""What a seat observes: the views of the game, and how each is packed into words."""
