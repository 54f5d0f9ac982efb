"""Coverage and risk of the normal model, by quadrature."""
