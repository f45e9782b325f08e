"""From pictures to a lens."""
