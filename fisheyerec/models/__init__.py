"""The networks: FishEyeRecNet and its parts, `wide`, and Rong's baseline."""
