import pytest


@pytest.fixture(autouse=True)
def no_ambient_services(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "OPENROUTER", "OLLAMA"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
