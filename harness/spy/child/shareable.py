"""The modules that may be imported once, and then shared by the forks of that process.

Importing one of these only defines things. It starts no thread, keeps no file or folder, seeds no
random generator that a fork would repeat, and reads neither the prompt nor the app's files. Check
all that before you add a package. One that is missing here only costs time, also for each package
that imports it where it is installed, as httpx does with click and rich.
"""

from __future__ import annotations

from importlib.machinery import ModuleSpec

from . import code_origin

_PACKAGES = frozenset(
    """
    agents anthropic openai pydantic_ai pydantic_graph genai_prices logfire_api
    langchain langchain_anthropic langchain_core langchain_openai langchain_protocol
    langchain_text_splitters langgraph langgraph_sdk langsmith tiktoken tiktoken_ext

    anyio brotli _brotli certifi charset_normalizer distro h11 httpcore httpcore2 httpx httpx2 idna
    requests requests_toolbelt sniffio truststore urllib3 websockets zstandard

    annotated_types docstring_parser dotenv griffe jiter jsonpatch jsonpointer jsonschema_rs
    meteorjson orjson ormsgpack packaging pydantic pydantic_core tenacity typing_extensions
    typing_inspection uuid_utils xxhash yaml

    attr attrs click filetype pygments rich
    """.split()
)
# Many packages share these two folders, so only parts of them are known.
_PARTS = (
    *("google.auth.", "google.genai.", "google.oauth2."),
    *("opentelemetry._logs.", "opentelemetry.attributes.", "opentelemetry.baggage."),
    *("opentelemetry.context.", "opentelemetry.environment_variables.", "opentelemetry.metrics."),
    *("opentelemetry.propagate.", "opentelemetry.propagators.", "opentelemetry.trace."),
    "opentelemetry.util.",
)
# The standard library's modules that act as they are imported.
_ACTING = frozenset({"antigravity", "idlelib", "readline", "test", "this", "_tkinter", "turtle"})


def is_shareable(spec: ModuleSpec) -> bool:
    package = spec.name.partition(".")[0]
    if spec.origin is None:  # a namespace package, which has no code
        return True
    if spec.origin in ("built-in", "frozen") or code_origin.is_standard(spec.origin):
        return package not in _ACTING and not spec.name.endswith("__main__")
    is_known = package in _PACKAGES or f"{spec.name}.".startswith(_PARTS)
    return is_known and code_origin.package_of(spec.origin) == package
