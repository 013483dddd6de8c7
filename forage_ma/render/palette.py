"""The one palette: Okabe and Ito's colours, which colour-blind readers can tell apart."""

ORANGE = "#E69F00"
SKY = "#56B4E9"
GREEN = "#009E73"
YELLOW = "#F0E442"
BLUE = "#0072B2"
VERMILLION = "#D55E00"
PURPLE = "#CC79A7"
BLACK = "#000000"

INK = "#222222"
FREE = "#F7F5F0"
OBSTACLE = "#55585E"
FOOD = GREEN
HEAVY = "#00503A"  # a darker green, which also differs in shape
# For foragers, and for the lines of a chart.
SERIES = (BLUE, ORANGE, PURPLE, SKY, VERMILLION, YELLOW, BLACK)

WHITE = "#FFFFFF"
GRID = "#DEDBD3"
FOOD_GROUND = "#CDEBDF"  # the cell under food, which shows around a forager that stands on it
# Scales from low to high. They darken steadily, and stay light enough for ink on top.
VALUE_SCALE = ("#FDFBEA", "#D3ECF0", "#93D0F0", "#44A5E0")
VISIT_SCALE = ("#FCF6CF", "#F3DC5A", ORANGE, VERMILLION, "#8A3200")
