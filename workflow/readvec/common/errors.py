class ReadvecError(Exception):
    """A problem that the user can fix. It is shown as its message alone, so that names the cause."""


def first_line(error: BaseException) -> str:
    """Of a library's error, which may run to pages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
