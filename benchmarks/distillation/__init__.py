"""`mvcnn_plus` taught by a fine-tuned transformer, which gives the ready classifiers."""
