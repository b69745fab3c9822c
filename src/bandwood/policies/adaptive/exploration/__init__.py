"""How much to favour items that are little known."""
