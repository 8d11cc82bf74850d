"""What the public estimators share: a fit, and the interface that labels rows with one."""
