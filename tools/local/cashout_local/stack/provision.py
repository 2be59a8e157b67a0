"""Downloads programs once, into a cache that every stack shares."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

from cashout_local.stack.process import Command, run
from cashout_local.stack.reporting import StackError, step


def cache_dir() -> Path:
    chosen = os.environ.get("CASHOUT_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser().resolve()
    return platformdirs.user_cache_path("cashout").resolve()


def cached(target: Path, title: str, fill: Callable[[Path], None]) -> Path:
    """Return `target`, first calling `fill` to install it if no process has completed that yet.

    A conda prefix cannot be renamed into place, so a marker file shows that it is complete.
    """
    marker = target / ".complete"
    if marker.exists():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with step(f"Installing {title} (first use only)"), FileLock(f"{target}.lock"):
            if not marker.exists():
                shutil.rmtree(target, ignore_errors=True)
                fill(target)
                marker.touch()
    except OSError as error:
        raise StackError(
            f"cannot install {title}: {error}. CASHOUT_CACHE_DIR chooses another place"
        ) from error
    return target


def conda_prefix(specs: Sequence[str], cache: Path | None = None) -> Path:
    """Install these conda-forge packages, such as `["nodejs 22.*"]`, and return their prefix."""
    cache = cache or cache_dir()
    title = ", ".join(spec.removesuffix(".*") for spec in specs)
    digest = hashlib.sha256(repr((platform.machine(), sorted(specs))).encode()).hexdigest()

    def install(prefix: Path) -> None:
        # A child process can be interrupted despite the installer's native threads, and it keeps
        # the installer's event loop out of this process.
        installer = Path(__file__).with_name("conda.py")
        command: Command = [sys.executable, "-P", installer, prefix, cache, *specs]
        run(f"installing {title} from conda-forge", command, umask=0o022)

    return cached(cache / f"{specs[0].split()[0]}-{digest[:8]}", title, install)
