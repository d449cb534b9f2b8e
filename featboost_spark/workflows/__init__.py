"""What the commands do. Workflows only compose stages."""
