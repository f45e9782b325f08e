"""What a picture file says besides its pixels, and what a warp does to that."""
