"""What is closest to the hardware: C for the CPU, and the calls that only a GPU reaches."""
