"""Opening the paths that programs print."""
