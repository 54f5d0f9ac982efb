"""The engine for linked units: a latent Gaussian model with sparse precision."""
