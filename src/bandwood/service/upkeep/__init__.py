"""Work in the background: snapshots, unlearning, erasure and retention."""
