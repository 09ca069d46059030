"""The methods of Xiang and Jiang, "Compressing Bayes Net CPTs with Persistent Leaky Causes"."""
