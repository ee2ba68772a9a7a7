# CTest reads this before it starts any test. None may fill the user's disk cache, or find its kernels there.
set(ENV{INGOT_CACHE} off)
