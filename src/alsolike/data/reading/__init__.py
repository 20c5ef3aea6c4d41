"""Any file, folder or table as a stream of pieces, each small enough to hold as text."""
