"""Routes, and the processes that serve them."""
