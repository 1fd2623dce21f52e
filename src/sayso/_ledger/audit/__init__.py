"""What an auditor reads, and erasing what need not be kept."""
