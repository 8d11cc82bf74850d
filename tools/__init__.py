"""Scripts that fit the coefficients which the package ships. They need torch."""
