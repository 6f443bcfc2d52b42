"""A leaderboard, in words and in each format."""
