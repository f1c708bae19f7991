"""What can be told from the text of a system prompt: its sentences, blocks and clocks, and what is data."""
