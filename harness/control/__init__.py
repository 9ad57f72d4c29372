"""The standalone server of `tooldrill serve`, and its control API."""
