// Package ballast keeps a small heap from being collected so often that it costs a tenth of a checkpoint.
// It imports no library, so that it is in place before they start, which would be collected after too.
package ballast

// Bytes are never touched, and so take no memory.
var Bytes = make([]byte, 32<<20)
