"""These modules compute the views that a seat can observe, and pack each into words."""
