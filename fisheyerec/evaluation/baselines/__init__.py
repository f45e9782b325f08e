"""Reimplementations of the methods that the FishEyeRecNet paper compares against."""
