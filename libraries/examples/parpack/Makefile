# PARPACK must be built for the server's MPI, and known to pkg-config.
CFLAGS ?= -O2 -Wall -Wextra
# An old-style run path also serves PARPACK's own dependencies, such as BLAS, in LD_RUN_PATH.
FOLDERS = $(shell pkg-config --variable=libdir parpack) $(LD_RUN_PATH)
PARPACK = $(shell pkg-config --cflags --libs parpack) -Wl,--disable-new-dtags $(FOLDERS:%=-Wl,-rpath,%)

libeigsh.so: eigsh.c
	mpicc $(CFLAGS) $(shell alchemist config --cflags) -shared -fPIC $< -o $@ $(PARPACK) -lm
