"""The fast backend for x86 CPUs: C, driven through ctypes, with no need of torch."""
