"""Each module here has a function `families(settings) -> list[Family]`, which run.py finds by itself."""
