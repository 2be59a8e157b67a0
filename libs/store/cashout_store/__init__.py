"""PostgreSQL: connections, migrations, and the views that services read each other through."""
