"""From run folders to a comparison of methods: reading, statistics, pictures and pages."""
