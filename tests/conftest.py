import os

from hypothesis import HealthCheck, settings

# No test may see a real key or URL, and none needs this machine's own TLS roots or proxy.
for name in list(os.environ):
    if name.upper().startswith(("OPENAI_", "AZURE_OPENAI_", "SSL_CERT_")) or name.upper().endswith(
        "_PROXY"
    ):
        del os.environ[name]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
