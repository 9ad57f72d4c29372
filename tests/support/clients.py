"""The ten real clients: their apps, and the environments that `python dev.py clients` installs."""

import json
import re
import sys
from importlib import metadata

from . import ROOT

APPS = ROOT / "tests" / "clients" / "apps"
# By app: the name in the docs, and the package whose version is given.
CLIENTS = {
    "openai": ("openai", "openai"),
    "openai_legacy": ("openai, before 1.0", "openai"),
    "litellm": ("LiteLLM", "litellm"),
    "langchain": ("LangChain", "langchain"),
    "pydantic_ai": ("pydantic-ai", "pydantic-ai-slim"),
    "agents": ("OpenAI Agents SDK", "openai-agents"),
    "llama_index": ("LlamaIndex", "llama-index-core"),
    "smolagents": ("smolagents", "smolagents"),
    "node_openai": ("openai for Node.js", "openai"),
    "vercel": ("Vercel AI SDK", "ai"),
}


def is_node(client):
    return (APPS / f"with_{client}.mjs").exists()


def python_of(client):
    return sys.executable if client == "openai" else ROOT / ".envs" / client / "bin" / "python"


def command(client, app=None):
    if is_node(client):
        return ["node", APPS / f"with_{client}.mjs", "{prompt}"]
    return [python_of(client), APPS / f"with_{app or client}.py", "{prompt}"]


def version(client):
    package = CLIENTS[client][1]
    if is_node(client):
        return json.loads((APPS / "package.json").read_bytes())["dependencies"][package]
    if client == "openai":
        return metadata.version(package)
    pins = (APPS.parent / "envs" / f"{client}.txt").read_text()
    return re.search(rf"^{package}==(\S+)", pins, re.MULTILINE)[1]
