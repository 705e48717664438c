import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this directory on the path, but the imports are relative to the repository root.
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    from benchmarks.tables.command import main

    sys.exit(main())
