class ReadvecError(Exception):
    """A problem that the user can fix. It is shown as its message alone, so that names the cause."""
