"""The estimate from votes and the rows' features together."""
