"""Measures the servers on the software devices, each beside its peer. See docs/performance.md."""
