"""Faults, each tried for real on a throw-away site on this machine's loopback. Run one as `python -m faults.NAME`."""
