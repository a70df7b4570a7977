package nrql

import (
	"strings"
	"time"
)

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
