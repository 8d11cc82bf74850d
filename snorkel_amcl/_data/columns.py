"""The two columns that follow the sources' own, in every table of columns.

An array by source has the same two places at its end, as if they were two more sources.
"""

SILENT = -2  # 1 on a row where every source abstains.
CONSTANT = -1  # 1 on every row.
N_SHARED = 2

OWN = slice(None, SILENT)  # The sources' own columns.
SHARED = slice(SILENT, None)
