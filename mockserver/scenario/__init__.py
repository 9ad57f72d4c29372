"""Scenarios: the model's side of a conversation, as a file or as data."""

from .script import UNSET, CallSpec, FaultSpec, Place, Scenario, Step

__all__ = ["UNSET", "CallSpec", "FaultSpec", "Place", "Scenario", "Step"]
