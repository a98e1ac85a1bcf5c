"""What an analyst asks of fitted topics: for whom, since when, and a sheet to hand over."""
