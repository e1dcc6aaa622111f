package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ramswap/internal/plumbing/size"
)

// Frame is what a watch sees at one moment.
type Frame struct {
	// Columns name the rows' Cells, and Share what their bars measure.
	Columns []string
	Share   string
	Rows    []Row
	Notes   []string
}

// Row is one swap or disk. Its first cell tells it from the others.
type Row struct {
	Cells []string
	Tone  Tone
	// Part of Whole is the row's share. It has none if Whole is 0.
	Part, Whole int64
	// Read and Written count bytes.
	Read, Written int64
}

type sample struct {
	Frame
	at time.Time
}

// table has the header, then one line for each row.
func (now sample) table(last sample, bars bool) []string {
	if len(now.Rows) == 0 {
		return nil
	}
	before := map[string]Row{}
	for _, row := range last.Rows {
		before[row.Cells[0]] = row
	}
	cells, elapsed := [][]string{slices.Concat(now.Columns, []string{"READ", "WRITE", now.Share})}, now.at.Sub(last.at)
	for _, row := range now.Rows {
		read, written := "-", "-"
		if earlier, seen := before[row.Cells[0]]; seen && elapsed > 0 {
			read, written = rate(earlier.Read, row.Read, elapsed), rate(earlier.Written, row.Written, elapsed)
		}
		cells = append(cells, slices.Concat(row.Cells, []string{read, written, row.share(bars)}))
	}
	return Columns(cells)
}

func rate(before, now int64, elapsed time.Duration) string {
	if now < before { // a new device counts from 0
		before = 0
	}
	return size.Bytes(float64(now-before)/elapsed.Seconds()).String() + "/s"
}

func (r Row) share(bar bool) string {
	const barWidth = 10
	if r.Whole <= 0 {
		return "-"
	}
	share := float64(r.Part) / float64(r.Whole)
	if !bar {
		return fmt.Sprintf("%.0f%%", 100*share)
	}
	filled := int(min(max(share, 0), 1)*barWidth + 0.5)
	return fmt.Sprintf("[%-*s] %.0f%%", barWidth, strings.Repeat("#", filled), 100*share)
}
