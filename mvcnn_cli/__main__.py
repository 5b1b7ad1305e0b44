import sys

from mvcnn_cli.main import main

sys.exit(main())
