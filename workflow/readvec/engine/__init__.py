"""From sequences to vectors, fast, on any number of devices."""
