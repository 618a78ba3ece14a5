"""What the owner keeps about a job, and the folder that the provider gets."""
