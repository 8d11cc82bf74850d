"""What only the contract with Snorkel needs."""
