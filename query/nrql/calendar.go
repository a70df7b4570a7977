package nrql

import (
	"strings"
	"time"
	_ "time/tzdata" // A static binary may run where there is no zone database.
)

// calendar turns the arguments of SINCE and UNTIL into milliseconds.
type calendar struct {
	// now is in the query's time zone.
	now time.Time
}

// newCalendar takes the present to be the next whole second, so that windows have whole bounds and
// a range that ends now includes what was written a moment ago.
func newCalendar(now time.Time, zone *node) (calendar, error) {
	now = now.Add(time.Second - 1).Truncate(time.Second).UTC()
	if zone == nil {
		return calendar{now}, nil
	}
	location, err := time.LoadLocation(zone.text)
	if err != nil || zone.text == "" || zone.text == "Local" {
		return calendar{}, zone.at.errorf("unknown time zone %s: use a name such as 'Europe/Paris'", quote(zone.text))
	}
	return calendar{now.In(location)}, nil
}

func (c calendar) resolve(i *instant) (int64, error) {
	switch {
	case i.literal == nil:
		return c.named(i.modifier, i.word).UnixMilli(), nil
	case i.literal.kind == durationNode:
		return c.now.UnixMilli() - int64(i.literal.number), nil
	case i.literal.kind == stringNode:
		return c.date(i.literal)
	case i.literal.number > float64(maxTime) || i.literal.number != float64(int64(i.literal.number)):
		return 0, i.at.errorf("%s is not a time in whole milliseconds since 1970", i.literal.source)
	}
	return int64(i.literal.number), nil
}

// date reads the forms of ISO 8601. Others, such as 03/04/2024, would need a guess.
func (c calendar) date(n *node) (int64, error) {
	text := strings.Replace(n.text, "T", " ", 1)
	for _, clock := range []string{" 15:04:05", " 15:04", ""} {
		for _, offset := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700"} {
			if t, err := time.ParseInLocation(time.DateOnly+clock+offset, text, c.now.Location()); err == nil {
				return t.UnixMilli(), nil
			}
		}
	}
	return 0, n.at.errorf("%s is not a time such as '2024-05-01', '2024-05-01 12:00' or '2024-05-01T12:00:00+02:00'", quote(n.text))
}

// named returns the start of a day or a period that is named relative to now.
func (c calendar) named(modifier, word string) time.Time {
	back := 0
	if modifier == "last" || word == "yesterday" {
		back = 1
	}
	year, month, date := c.now.Date()
	switch word {
	case "now":
		return c.now
	case "hour":
		_, minutes, seconds := c.now.Clock()
		return c.now.Add(-time.Duration(back*3600+minutes*60+seconds) * time.Second)
	case "today", "yesterday", "day":
		date -= back
	case "week":
		date -= c.daysSince(time.Monday) + 7*back
	case "month":
		month, date = month-time.Month(back), 1
	case "quarter":
		month, date = month-(month-1)%3-time.Month(3*back), 1
	case "year":
		year, month, date = year-back, time.January, 1
	default:
		named, _ := weekday(word)
		date -= c.daysSince(named)
	}
	midnight := time.Date(year, month, date, 0, 0, 0, 0, c.now.Location())
	if midnight.Hour() == 23 { // The clocks skipped midnight, and the day began when they did.
		_, midnight = midnight.ZoneBounds()
	}
	return midnight
}

func (c calendar) daysSince(d time.Weekday) int { return int(c.now.Weekday()-d+7) % 7 }

func weekday(word string) (time.Weekday, bool) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if strings.EqualFold(word, d.String()) {
			return d, true
		}
	}
	return 0, false
}

func isCalendarPeriod(word string) bool {
	return word == "hour" || word == "day" || word == "week" || word == "month" || word == "quarter" || word == "year"
}
