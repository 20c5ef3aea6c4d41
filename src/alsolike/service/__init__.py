"""What a server does, without HTTP."""
