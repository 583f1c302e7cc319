"""For a checkout on PYTHONPATH, where Python reads no `.pth` file. It is not in the wheel."""

import os
import site

site.addpackage(os.path.join(os.path.dirname(__file__), "data", "platlib"), "wootz.pth", set())
