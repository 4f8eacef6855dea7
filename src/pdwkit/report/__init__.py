"""Results for people: the terminal table, the HTML page and the notebook display."""
