"""What an outdir holds, what a run has left to do, and what its jobs ask for."""
