"""The guard that runs inside the app. It uses the standard library alone, from Python 3.8 on."""
