"""From sequences to vectors on one device: batching, arithmetic and the self-check."""
