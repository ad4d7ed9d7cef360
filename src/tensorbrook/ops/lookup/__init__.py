"""Hash tables, which ops reach through resource handles."""
