"""Merging, splitting, dropping and naming, as a layer over what a model found."""
