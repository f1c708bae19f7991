"""Parts for applications that say what varies in their prompts: a builder, a time tool, and help for LangChain."""
