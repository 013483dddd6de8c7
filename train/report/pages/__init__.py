"""A comparison's report: its words, tables and figures."""
