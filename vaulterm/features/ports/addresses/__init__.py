"""Finding a printed address, working out which server it means, and opening it."""
