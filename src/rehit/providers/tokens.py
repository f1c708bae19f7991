"""Token estimates."""

TOKENIZERS = {"generic": 3.8, "claude": 3.6, "claude-4.7": 2.7, "openai": 4.3, "gemini": 4.0}


def estimate(text: str, tokenizer: str) -> int:
    return round(len(text.encode("utf-8", "surrogatepass")) / TOKENIZERS[tokenizer])


def estimate_tool(definition_json: str, tokenizer: str) -> int:
    return estimate(definition_json, tokenizer)


def turn_overhead(tokenizer: str) -> int:
    return 4


def call_overhead(tokenizer: str) -> int:
    return 10
