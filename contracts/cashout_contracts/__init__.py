"""The messages, money, reasons and topics of Cashout's public contract."""
