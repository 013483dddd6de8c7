"""The report on policies that play with each other."""

from forage_ma.render.backend import import_matplotlib

import_matplotlib()
