"""The statistics of a crowd: following the stopping rule, what a plan costs, and whom to trust."""
