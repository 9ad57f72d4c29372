"""Opening the user's scenarios and cassettes, and making one of the other."""
