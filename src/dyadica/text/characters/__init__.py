"""Reading raw text: its markup, the stretches that are not prose, and its words."""
