"""The REST API. It asks `views.access` who may do what, and calls the same functions as the pages."""
