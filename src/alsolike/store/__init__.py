"""What a server keeps: events, items, engines, jobs and accounts, in SQL over one small `Database` contract."""
