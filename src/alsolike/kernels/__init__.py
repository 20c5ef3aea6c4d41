"""What all compiled loops share: the decorator, threads, sparse rows and top-k selection."""
