"""Dask arrays and frames. Each partition goes through the same code as data in memory."""
