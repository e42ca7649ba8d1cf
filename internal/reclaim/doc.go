// Package reclaim is the only one that deletes a lake's files. It does so only if this
// catalog owns the data path, the file is old enough and lies there, and no
// catalog row or hold names it under any spelling.
package reclaim
