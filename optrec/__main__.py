import sys

from optrec.cli.main import main

sys.exit(main())
