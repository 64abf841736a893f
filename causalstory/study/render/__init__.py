"""Results as pages and files. Nothing here estimates anything."""
