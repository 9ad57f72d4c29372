"""Runs one of the other apps under a real instrumentation, and writes its spans to files.

python traced.py INSTRUMENTATION FOLDER APP ARGUMENTS...

Spans are kept in memory and are sent nowhere. They are written in the two JSON forms that
OpenTelemetry has: OTLP, as a collector writes it, and that of the console exporter.
"""

import os
import runpy
import sys
from importlib import import_module
from pathlib import Path

from google.protobuf.json_format import MessageToJson
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

INSTRUMENTORS = {
    "genai": ("opentelemetry.instrumentation.openai_v2", "OpenAIInstrumentor"),
    "openai": ("openinference.instrumentation.openai", "OpenAIInstrumentor"),
    "anthropic": ("openinference.instrumentation.anthropic", "AnthropicInstrumentor"),
    "langchain": ("openinference.instrumentation.langchain", "LangChainInstrumentor"),
}

name, folder, *sys.argv = sys.argv[1:]
spans, provider = InMemorySpanExporter(), TracerProvider()
trace.set_tracer_provider(provider)
if name == "langfuse":
    from langfuse import Langfuse

    # Its own default is a real host, so it gets the mock server's address.
    keys = {"public_key": "pk-test", "secret_key": "sk-test"}
    Langfuse(**keys, base_url=os.environ["OPENAI_BASE_URL"], span_exporter=spans)
    import_module("langfuse.openai")
else:
    provider.add_span_processor(SimpleSpanProcessor(spans))
    if name == "pydantic_ai":
        import_module("pydantic_ai").Agent.instrument_all()
    else:
        module, kind = INSTRUMENTORS[name]
        getattr(import_module(module), kind)().instrument()
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    provider.force_flush()
    finished = spans.get_finished_spans()
    Path(folder, "otlp.json").write_text(MessageToJson(encode_spans(finished)), encoding="utf-8")
    Path(folder, "console.json").write_text("".join(span.to_json() + "\n" for span in finished))
