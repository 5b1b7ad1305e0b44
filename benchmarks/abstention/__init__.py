"""Does a tuned threshold keep its precision, and does it keep off-topic texts out?"""
