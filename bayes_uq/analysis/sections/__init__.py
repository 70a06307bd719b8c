"""The sections of a comparison's document. Each is cheap to state, and does its work when it is shown."""
