"""The tape of a fused call, and when and how it is launched."""
