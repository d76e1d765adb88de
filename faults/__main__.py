"""Every fault that can befall a site on SQLite, or with --postgres --s3 one on those. The arguments are passed on."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

FAULTS = [
    "markup",
    "killed_server",
    "killed_worker",
    "many_observers",
    "backup_while_voting",
    "hostile_files",
    "guessing",
]
FAULTS += ["lost_connections" if "--postgres" in sys.argv else "full_disk"]


def holds(fault: str) -> bool:
    """The site's own log, which is full of the errors that were provoked, is shown only for a failure."""
    started = time.monotonic()
    command = [sys.executable, "-m", f"faults.{fault}", *sys.argv[1:]]
    ended = subprocess.run(command, capture_output=True, text=True)
    heading = f"== {fault} ({time.monotonic() - started:.0f} s)"
    print(heading, ended.stdout + (ended.stderr if ended.returncode else ""), sep="\n", flush=True)
    return ended.returncode == 0


with ThreadPoolExecutor(2 if "--quick" in sys.argv else 1) as pool:
    failed = [fault for fault, held in zip(FAULTS, pool.map(holds, FAULTS), strict=True) if not held]
sys.exit(f"These did not hold: {', '.join(failed)}" if failed else 0)
