package catalog

import "time"

// What the extension does where a lake's options are silent.
const (
	DefaultTargetSize      = 1 << 29
	DefaultDeleteThreshold = 0.95
	DefaultGrace           = 48 * time.Hour
)
