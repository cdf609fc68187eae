"""Gets one answer from many servers."""
