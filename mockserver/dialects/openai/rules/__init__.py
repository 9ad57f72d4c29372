"""The rules that both of OpenAI's APIs have, and what all its rules are built from."""
