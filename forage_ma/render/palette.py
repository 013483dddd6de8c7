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
# For foragers, and for the lines of a chart.
SERIES = (BLUE, ORANGE, PURPLE, SKY, VERMILLION, YELLOW, BLACK)
