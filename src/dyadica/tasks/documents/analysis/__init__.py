"""What an analyst asks of fitted topics: for whom, since when, and a sheet to hand over."""

MOST_GROUPS = 50  # in a comparison, by default
