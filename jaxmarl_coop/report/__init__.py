"""Comparing methods: reading their run folders, computing statistics and writing the pages."""
