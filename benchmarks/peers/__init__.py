"""Other ways to do our jobs, built from other libraries, to time and score against."""
