// Package reclaim is the one door for deletion. A file passes it only if this
// catalog owns the data path, the file is old enough and lies there, and no
// catalog row or hold names it under any spelling.
package reclaim
