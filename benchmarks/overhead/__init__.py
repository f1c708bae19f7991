"""What a proxy adds to a request: rehit beside a bare relay, LiteLLM and Headroom."""
