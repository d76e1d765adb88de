"""Every fault in turn. The arguments, such as --quick, are passed on."""

import subprocess
import sys
import time

FAULTS = [
    ["killed_server"],
    ["killed_worker"],
    ["full_disk"],
    ["many_observers"],
    ["many_observers", "--postgres"],
    ["lost_connections"],
    ["backup_while_voting", "--postgres", "--s3"],
    ["hostile_files"],
    ["markup"],
    ["guessing"],
]

failed = []
for name, *arguments in FAULTS:
    print("\n==", name, *arguments, flush=True)
    started = time.monotonic()
    if subprocess.run([sys.executable, "-m", f"faults.{name}", *arguments, *sys.argv[1:]]).returncode:
        failed.append(name)
    print(f"        ({time.monotonic() - started:.0f} s)", flush=True)
sys.exit(f"These did not hold: {', '.join(failed)}" if failed else 0)
