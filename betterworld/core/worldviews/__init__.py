"""The construct, observed and decision spaces, and the distortion between them."""
