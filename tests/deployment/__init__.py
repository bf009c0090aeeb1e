"""A package, so that its deployment ends with its last test and not with the run."""
