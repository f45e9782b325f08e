"""One module for each picture format, with its `read` and its `write`."""
