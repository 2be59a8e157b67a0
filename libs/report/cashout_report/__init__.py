"""The finance report: what cashouts paid, against what their stakes would have returned."""
