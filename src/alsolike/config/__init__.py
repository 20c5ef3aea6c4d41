"""Every accepted spelling of a config or a query, into frozen structs."""
