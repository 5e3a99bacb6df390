"""From a dataset and a config to a saved run."""
