"""Tables: their formats, their columns' roles, and the values in their cells."""
