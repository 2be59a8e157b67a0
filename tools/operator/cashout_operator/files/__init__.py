"""Reads a file of bets: JSON, CSV or an xlsx workbook."""
