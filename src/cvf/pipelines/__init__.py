"""The two pipelines, and what they share."""
