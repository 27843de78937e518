"""Where the kernels' machine code is kept."""

import atexit
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from platformdirs import user_cache_path


def _cache_folder() -> Path:
    # numba checks only a kernel's own file for changes, not the files of those that it calls.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("covey"))
    folder = root / hashlib.sha256(sources).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        root = Path(tempfile.mkdtemp(prefix="covey-kernels-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = str(root)  # So that child processes share it.
        (folder := root / folder.name).mkdir()
    return folder


CACHE_FOLDER = _cache_folder()
COMPILED = CACHE_FOLDER / "compiled"
"""Exists once the usual kernels do."""
