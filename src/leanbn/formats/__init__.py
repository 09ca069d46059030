"""Networks and cases, to and from the files and objects of other programs."""
