"""Plain data: plans, claims, records, and how they are written."""
