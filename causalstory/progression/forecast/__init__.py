"""The next visit's grade, from an attention-LSTM. Only `training` imports JAX."""
