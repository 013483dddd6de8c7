"""The server's stated limits, and its usual addresses."""

LOOPBACK = "127.0.0.1"
AGENT_PORT, CONTROL_PORT, HTTP_PORT = 4567, 4568, 8080

# Each port has its own count, so a full agent port locks no operator out. Together they stay
# below the 1,024 open files that most systems allow a process.
MAX_AGENTS = 800
MAX_OPERATORS = 16
MAX_VIEWERS = 64

MAX_WORLDS = 64
MAX_SIDE = 256
MAX_NAME = 64
MAX_TIME_SLICE = 60_000

# In bytes. The largest map fits in a line on the control port.
MAX_AGENT_LINE = 1_024
MAX_CONTROL_LINE = 128 * 1_024
