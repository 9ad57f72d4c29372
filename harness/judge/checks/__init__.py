"""Every check, in the file of its family."""
