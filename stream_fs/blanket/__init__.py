"""The search for an outcome's key features, and the reasons for its result."""
