"""What is stored of each student's marks, and whether they are final."""
