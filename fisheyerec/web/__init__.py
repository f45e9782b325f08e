"""The local page of `fisheyerec serve`, and its server. Lenses and views are the library's work."""
