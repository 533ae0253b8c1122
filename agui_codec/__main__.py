import sys

from agui_codec.cli import main

sys.exit(main())
