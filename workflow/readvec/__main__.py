import sys
from pathlib import Path

if not __package__:
    # Run by path, as the rules do. Import this very copy, and leave its neighbours off the search path.
    sys.path[0] = str(Path(__file__).absolute().parents[1])
    import readvec  # noqa: F401

    del sys.path[0]

from readvec.cli.main import main

main()
