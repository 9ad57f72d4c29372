"""How much input tooldrill takes. Each limit is far above real use."""

BODY_BYTES = 64 * 2**20
DEPTH = 200
DIGITS = 4300  # Python's own
SCENARIO_BYTES = 8 * 2**20
CASSETTE_BYTES = 256 * 2**20
TRACE_BYTES = 64 * 2**20
DECOMPRESSED_BYTES = 64 * 2**20
ALIAS_NODES = 100_000
TOKENS = 10**12
REPEAT = 10_000
DELAY_SECONDS = 3600
