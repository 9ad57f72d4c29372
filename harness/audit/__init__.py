"""The audit: drills that are written on the spot, from the tools that an app offers."""
