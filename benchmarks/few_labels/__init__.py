"""Few labels, unlabelled text and other languages: our model beside its peers."""
