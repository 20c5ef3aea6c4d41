"""Training, saving and opening an immutable model, and the one path that every query takes."""
