"""A folder for each task, with its reader, its models and its decoding."""
