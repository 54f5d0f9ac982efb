"""The units' data, given their true values."""
