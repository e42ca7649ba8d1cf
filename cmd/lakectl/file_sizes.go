package main

import (
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const histogramWidth = 24

// writeFileSizes draws a histogram of so many files, if there are any.
func writeFileSizes(t *ui.Text, bands []ducklake.SizeBand, files int64) {
	if files == 0 {
		return
	}
	t.Heading("File sizes")
	for _, band := range bands {
		label := "larger"
		if band.Below != nil {
			label = "< " + humanize.Bytes(uint64(*band.Below))
		}
		bar := strings.Repeat("█", int((band.Files*histogramWidth+files-1)/files))
		t.Line("%8s %s", label, strings.TrimSpace(bar+" "+humanize.Comma(band.Files)))
	}
}
