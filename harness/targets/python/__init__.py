"""A Python command: run with the spy inside, and forked from a process that has its libraries."""
