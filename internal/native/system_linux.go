package native

import (
	"os"

	"golang.org/x/sys/unix"
)

// Both are only advice, so neither can fail.

func dropFromCache(file *os.File, offset, length int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, length, unix.FADV_DONTNEED)
}

func askForHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
