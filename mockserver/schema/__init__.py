"""JSON Schema: validating values, and making them up."""
