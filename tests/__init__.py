# A regular package, because model-index installs a `tests` package that would otherwise hide the shared helpers here.
