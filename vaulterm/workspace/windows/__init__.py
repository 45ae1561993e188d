"""What each person at a terminal sees of the shared tabs."""
