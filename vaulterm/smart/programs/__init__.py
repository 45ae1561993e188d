"""What a program is called, and what kind it is."""
