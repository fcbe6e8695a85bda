"""The compiled core: dual bounds searched in float32 and confirmed in float64."""
