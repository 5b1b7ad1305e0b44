"""Honest scores on little data, wrong labels, and what to label next."""
