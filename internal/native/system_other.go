//go:build !linux

package native

import "os"

func dropFromCache(*os.File, int64, int64) {}

func askForHugePages([]byte) {}
