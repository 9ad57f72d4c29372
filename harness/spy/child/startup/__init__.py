"""Put on a command's PYTHONPATH, so it holds nothing but `sitecustomize`."""
