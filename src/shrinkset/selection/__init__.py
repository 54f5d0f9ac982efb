"""Fitting rival models and deciding which of them stay."""
