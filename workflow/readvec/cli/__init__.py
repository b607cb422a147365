"""The readvec command, and the steps that the workflow's rules call."""
