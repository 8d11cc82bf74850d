"""The order in which a cascade asks its sources, what it believes after each, and when it stops."""
