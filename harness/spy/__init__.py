"""Watches and stubs an app's tools.

This package also runs inside the app's own Python, where tooldrill is not installed. So it imports
only the standard library and, by relative imports, itself.
"""
