"""Raw text in and label out: our exports beside their peers."""
