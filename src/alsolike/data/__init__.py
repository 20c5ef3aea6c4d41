"""Events and items as typed tables: reading them, numbering their ids, writing tables, generating trial data."""
