"""What is kept about a person: exporting it, erasing it, and addresses that get no mail."""
