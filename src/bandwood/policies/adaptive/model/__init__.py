"""What an item is expected to pay in a context, and how sure that is."""
