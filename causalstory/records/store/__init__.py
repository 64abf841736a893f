"""Every version of every report, on disk or in memory, and the arrays that make it quick to ask."""
