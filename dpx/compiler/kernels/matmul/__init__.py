"""Matrix products: tiles for CPUs and GPUs, how they are handed out, and a direct kernel."""
