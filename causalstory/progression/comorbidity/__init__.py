"""Stages and comorbidities, learnt from diagnosis codes alone."""
