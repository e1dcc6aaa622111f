package figures

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// Chart draws each row's paging speed over that of SRP by hand, as SVG.
func (r *Results) Chart() string {
	const left, longest, step, width = 190.0, 520.0, 20, 760
	works, rows := []string{InOrder, Shuffled, Redis, Sort}, slices.Concat([]string{Ramswap, Compress}, Peers, []string{WithZswap(NBD)})
	speeds := func(work, row string) []float64 { return ratios(r.find(work, ByHand), r.find(work, row)) }
	perUnit := longest
	for _, work := range works {
		for _, row := range rows {
			perUnit = min(perUnit, longest/slices.Max(append(speeds(work, row), 1)))
		}
	}
	var body strings.Builder
	y := 50
	label := func(x float64, style, text string) {
		fmt.Fprintf(&body, `<text x="%.0f" y="%d" %s>%s</text>`+"\n", x, y+12, style, html.EscapeString(text))
	}
	for _, work := range works {
		label(10, `font-weight="bold"`, strings.TrimSuffix(work, ", s"))
		y += step
		for _, row := range rows {
			rounds := speeds(work, row)
			if len(rounds) == 0 {
				continue
			}
			speed, colour := spreadOf(rounds), "#a8a8a8"
			if strings.HasPrefix(row, Ramswap) {
				colour = "#2b6cb0"
			}
			label(left-8, `text-anchor="end"`, row)
			fmt.Fprintf(&body, `<rect x="%.0f" y="%d" width="%.0f" height="15" fill="%s"/><path d="M%.0f %dH%.0f" stroke="#000"/>`+"\n",
				left, y, speed.Median*perUnit, colour, left+speed.Least*perUnit, y+8, left+speed.Most*perUnit)
			label(left+speed.Most*perUnit+6, "", fmt.Sprintf("%.2f", speed.Median))
			y += step
		}
		y += step / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="20" font-size="15">Paging speed over SRP by hand, on emulated Soft-RoCE. No real card was measured.</text>
<text x="10" y="38">Longer is faster. Bars are medians, and lines span the rounds.</text>
%s</svg>
`, width, y, body.String())
}
