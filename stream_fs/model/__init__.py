"""What every layer shares: settings, the columns' schema, results and errors."""
