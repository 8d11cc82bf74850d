"""The game of `AMCLClassifier`, whose predictor reads features."""
