"""Ways of using the unlabelled target, one to a file. Each is listed in `poseda.catalog`."""
