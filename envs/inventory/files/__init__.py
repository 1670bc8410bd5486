"""Reading a supply network and its sales history from files."""
