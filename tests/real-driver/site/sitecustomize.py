"""Makes child processes of Python start on the real driver too."""

import sys
from pathlib import Path

sys.executable = str(Path(__file__).with_name("python"))
