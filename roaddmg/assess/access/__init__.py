"""Who can be reached, what to clear first, and what routers should avoid."""
