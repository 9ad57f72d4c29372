"""The judge: pure functions from the evidence of a run to findings."""
