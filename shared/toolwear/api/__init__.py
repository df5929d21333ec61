"""The interface for notebooks and scripts. Its functions are reached as `toolwear.<name>`."""
