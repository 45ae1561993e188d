import sys

from vaulterm.cli import main

sys.exit(main())
