"""The default model, for every kind of data and structure.

link(θ) = f + trend + σ·u      f: covariates and linked effects (`moments`)
                               trend, log σ: lines in size and level (`fitting`)
                               u: a mixture from one dictionary (`shapes`)
data ~ likelihood(θ)
"""
