"""Labels in and out: manifests, BORIS, ELAN and Audacity."""
