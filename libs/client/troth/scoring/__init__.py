"""Running a user's own scorer, on the user's own machine. No service imports this."""
