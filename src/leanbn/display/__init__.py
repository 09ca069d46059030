"""Results for people: in a terminal, in a notebook, as a figure and as an HTML page."""
