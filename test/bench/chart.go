//go:build e2e

package main

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

const (
	chartWidth, chartHeight = 720, 380
	plotLeft, plotRight     = 56, 700
	plotTop, plotBottom     = 92, 324
	barWidth, barGap        = 38, 4
	ink, faint              = "#24292f", "#d8dee4"
)

// chart draws the median time to finish as a bar for each cleaner and number of stalled pods.
// Where workflows were left unfinished, the bar is hollow and ends at the time for which they were watched.
func chart(results []finish) []byte {
	var cleaners []string
	var counts []int
	var longest time.Duration
	for _, f := range results {
		if !slices.Contains(cleaners, f.Cleaner) {
			cleaners = append(cleaners, f.Cleaner)
		}
		if !slices.Contains(counts, f.Stalled) {
			counts = append(counts, f.Stalled)
		}
		longest = max(longest, f.height())
	}
	colours := []string{"#0072b2", "#d55e00", "#7b4ea3"}
	y := func(d time.Duration) int { return plotBottom - int((plotBottom-plotTop)*ratio(d, longest)) }
	centre := func(group int) int { return plotLeft + (plotRight-plotLeft)*(2*group+1)/(2*len(counts)) }

	var svg bytes.Buffer
	text := func(x, y, size int, anchor, colour, content string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-size="%d" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, size, anchor, colour, content)
	}
	box := func(x, y, width, height int, fill, stroke string) {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" stroke="%s"/>`+"\n", x, y, width, height, fill, stroke)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif">`+"\n", chartWidth, chartHeight)
	box(0, 0, chartWidth, chartHeight, "white", "none")
	text(plotLeft, 26, 15, "start", ink, "Median time for a healthy workflow to finish once its work is done")
	const legendStep = 120
	for i, cleaner := range cleaners {
		box(plotLeft+i*legendStep, 42, 12, 12, colours[i], colours[i])
		text(plotLeft+i*legendStep+18, 53, 13, "start", ink, cleaner)
	}
	box(plotLeft+len(cleaners)*legendStep, 42, 12, 12, "white", ink)
	text(plotLeft+len(cleaners)*legendStep+18, 53, 13, "start", ink, "still Running when the watch ended")
	for tick := time.Duration(0); tick <= longest; tick += max(longest/3, time.Second).Truncate(time.Second) {
		box(plotLeft, y(tick), plotRight-plotLeft, 1, faint, "none")
		text(plotLeft-8, y(tick)+4, 12, "end", ink, fmt.Sprintf("%.0f s", tick.Seconds()))
	}
	for group, count := range counts {
		text(centre(group), plotBottom+20, 13, "middle", ink, fmt.Sprint(count))
	}
	text((plotLeft+plotRight)/2, plotBottom+44, 13, "middle", ink, "Stalled pods")

	for _, f := range results {
		i := slices.Index(cleaners, f.Cleaner)
		x := centre(slices.Index(counts, f.Stalled)) + (2*i-len(cleaners))*(barWidth+barGap)/2 + barGap/2
		top, fill, label := y(f.height()), colours[i], fmt.Sprintf("%.1f", f.height().Seconds())
		if !f.complete() {
			fill, label = "white", fmt.Sprintf("&gt;%.0f", f.height().Seconds())
		}
		box(x, top, barWidth, plotBottom-top, fill, colours[i])
		text(x+barWidth/2, top-6, 12, "middle", colours[i], label)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func (f finish) height() time.Duration {
	if f.complete() {
		return f.Times.median()
	}
	return f.Watched
}
