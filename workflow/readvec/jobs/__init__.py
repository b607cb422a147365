"""The embed job of a sample: its ranks, their launch, and the parts that they write."""
