"""The cutout classifiers on the site: their features, retraining, experiments and use."""
