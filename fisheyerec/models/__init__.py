"""FishEyeRecNet, its parts and its weights."""
