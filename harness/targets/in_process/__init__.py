"""An app in the test's own process, and every hook that we put into that process."""
