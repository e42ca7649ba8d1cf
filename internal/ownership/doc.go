// Package ownership tells which catalog a data path belongs to, by the marker in it.
package ownership
