"""Showing results to a person, as tables, plots and animations."""
