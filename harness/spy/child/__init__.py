"""Runs inside a Python command: the spy, and the process that warm runs fork from.

It is entered from `startup/sitecustomize.py`, so Python itself goes on to run the app as it always
does. It must work on Python 3.9, and print nothing.
"""
