"""Installs Counterfoil's hooks, then gives way to the `sitecustomize` that this one hides.

Every Python of a run loads this file, so even Python 2 must be able to parse it.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_SELF = sys.modules[__name__]

if sys.hexversion >= 0x03080000:
    import _foil_imports

    _foil_imports.install()

sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
del sys.modules[__name__]
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules[__name__] = _SELF
    if "sitecustomize" not in str(error):
        raise
