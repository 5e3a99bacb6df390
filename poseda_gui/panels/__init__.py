"""The side bar, where a run is set up."""
