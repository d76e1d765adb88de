"""Retraining a study's models as its consensus grows."""


def schedule_retraining() -> None:
    """Queue a training for each study whose votes have changed."""
