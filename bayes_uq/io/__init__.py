"""Files: tables, saved fits, and the draws of other tools."""
