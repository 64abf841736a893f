"""Each model as users get it: with `fit_report`, which validates it and lays out its report."""
