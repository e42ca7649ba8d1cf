package engine

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim(void) { malloc_trim(0); }
#else
static void trim(void) {}
#endif
*/
import "C"

import "runtime/debug"

// ReturnMemory gives the system what DuckDB and Go have freed. Each keeps that for itself, where the other cannot use it.
func ReturnMemory() {
	C.trim()
	debug.FreeOSMemory()
}
