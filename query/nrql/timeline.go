package nrql

import (
	"fmt"
	"time"

	"github.com/salar/salar/query/scan"
)

// How many windows AUTO and MAX aim for.
const (
	autoWindows = 60
	maxWindows  = 366
)

// timeline cuts a range into panes of equal length, each of which includes its start. A window is
// a run of panes, and one starts at every pane, so points are folded once however windows overlap.
type timeline struct {
	begin, pane      int64
	panes, perWindow int
}

func (t timeline) end() int64 { return t.at(t.panes) }

// at returns the start of a pane.
func (t timeline) at(pane int) int64 { return t.begin + int64(pane)*t.pane }

func (t timeline) windows() int { return t.panes - t.perWindow + 1 }

// undivided returns the same range as one window.
func (t timeline) undivided() timeline {
	return timeline{begin: t.begin, pane: t.end() - t.begin, panes: 1, perWindow: 1}
}

func (t timeline) movedBack(by int64) timeline {
	t.begin -= by
	return t
}

// locator finds the panes in a series. The kernel's windows include their end, hence the millisecond.
func (t timeline) locator() scan.Windows {
	return scan.Windows{Grid: scan.Grid{Start: t.at(1) - 1, Step: t.pane, Steps: t.panes}, Width: t.pane}
}

// newTimelines returns the query's range and, if it has COMPARE WITH, the earlier one.
func newTimelines(s *statement, now time.Time, maxSteps int) ([]timeline, error) {
	t, err := timeRange(s, now)
	if err != nil {
		return nil, err
	}
	if t, err = t.divide(s.timeseries, s.slide, maxSteps); err != nil {
		return nil, err
	}
	switch {
	case s.compare == nil:
		return []timeline{t}, nil
	case s.since == nil && s.until == nil:
		return nil, s.compare.at.errorf("COMPARE WITH needs SINCE or UNTIL")
	}
	return []timeline{t, t.movedBack(int64(s.compare.number))}, nil
}

func timeRange(s *statement, now time.Time) (timeline, error) {
	c, err := newCalendar(now, s.zone)
	if err != nil {
		return timeline{}, err
	}
	since, until := c.now.UnixMilli()-hour, c.now.UnixMilli()
	var at position
	for _, bound := range []struct {
		written *instant
		time    *int64
	}{{s.since, &since}, {s.until, &until}} {
		if bound.written == nil {
			continue
		}
		at = bound.written.at
		if *bound.time, err = c.resolve(bound.written); err != nil {
			return timeline{}, err
		}
	}
	if since >= until {
		show := func(t int64) string { return time.UnixMilli(t).In(c.now.Location()).Format(time.RFC3339Nano) }
		return timeline{}, at.errorf("SINCE (%s) must be before UNTIL (%s)", show(since), show(until))
	}
	return timeline{begin: since, pane: until - since, panes: 1, perWindow: 1}, nil
}

// divide anchors windows to the end of the range, and drops a first one that would be partial.
func (t timeline) divide(timeseries, slide *step, maxSteps int) (timeline, error) {
	if slide != nil && (timeseries == nil || timeseries.length == 0) {
		return t, slide.at.errorf("SLIDE BY needs TIMESERIES with an interval, such as TIMESERIES 5 minutes")
	}
	if timeseries == nil {
		return t, nil
	}
	length := t.end() - t.begin
	width := windowWidth(timeseries, length)
	if width > length {
		return t, timeseries.at.errorf("the TIMESERIES interval is longer than the range from SINCE to UNTIL")
	}
	pane := width
	if slide != nil {
		if pane = slideLength(slide, width, length); width%pane != 0 {
			return t, slide.at.errorf("the SLIDE BY interval must divide the TIMESERIES interval evenly")
		}
	}
	panes := length / pane
	if panes > int64(maxSteps) {
		return t, &scan.LimitError{Limit: scan.LimitSteps, Max: fmt.Sprintf("%d steps", maxSteps)}
	}
	return timeline{begin: t.end() - panes*pane, pane: pane, panes: int(panes), perWindow: int(width / pane)}, nil
}

func windowWidth(s *step, length int64) int64 {
	roundUp := func(windows, unit int64) int64 {
		return min(length, (length+windows*unit-1)/(windows*unit)*unit)
	}
	switch {
	case s.length > 0:
		return s.length
	case s.max:
		return roundUp(maxWindows, second)
	}
	for _, width := range []int64{
		second, 5 * second, 10 * second, 30 * second, minute, 5 * minute, 10 * minute, 30 * minute,
		hour, 2 * hour, 6 * hour, 12 * hour, day, 7 * day,
	} {
		if length <= autoWindows*width {
			return min(length, width)
		}
	}
	return roundUp(autoWindows, 30*day)
}

// slideLength picks, for AUTO and MAX, the shortest whole number of seconds that divides the
// width and does not make too many windows.
func slideLength(s *step, width, length int64) int64 {
	if s.length > 0 {
		return s.length
	}
	most := int64(autoWindows)
	if s.max {
		most = maxWindows
	}
	for panes := most; panes > 1; panes-- {
		if width%(panes*second) == 0 && (length-width)/(width/panes) < most {
			return width / panes
		}
	}
	return width
}
