"""The extension for the Pi coding agent, its installer, and the gateway that it starts."""
