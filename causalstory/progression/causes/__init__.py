"""Which variables cause a disease to progress, and which only predict that it will."""
