package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/salar/salar/ingest/file/record"
)

// A time is split into its date and its clock, since any spelling of one goes with any of the other.
var (
	numericDate = regexp.MustCompile(`^(\d{1,4})([./-]) ?(\d{1,2})[./-] ?(\d{1,4})\.?$`)
	clockTime   = regexp.MustCompile(`(?i)(?:^|,? +at +|,? +|[T_])(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: *([ap])\.?m\.?)?` +
		`(?: *(z|utc|gmt)?(?:([+-])(\d{1,2}):?(\d\d)?)?)(?: +([a-z]{3,5}))?$`)
	ordinal = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	weekday = regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]* `)
)

const maxTimeBytes = 100

// timeReader reads the times of one file, which all put day and month in the same order.
type timeReader struct {
	zone *time.Location
	// order is empty until a date or the user shows it.
	order, unit string
	// Consecutive rows often share a time, and nearly always a date.
	lastText, lastDateText string
	lastMillis             int64
	lastDate               time.Time
}

func newTimeReader(opts Options) timeReader {
	return timeReader{zone: cmp.Or(opts.Location, time.UTC), order: opts.DateOrder, unit: opts.TimeUnit}
}

// looksLikeDate reports whether a cell can only be a moment, as a small number cannot.
func looksLikeDate(cell string) bool {
	if number, ok := timeNumber(cell); ok {
		millis, ok := record.EpochMillis(number)
		return ok && millis >= 1e12 && millis < 4e12
	}
	for _, order := range []string{"dmy", "mdy"} {
		r := timeReader{zone: time.UTC, order: order}
		if _, err := r.parse(cell); err == nil || errors.Is(err, errZoneName) || errors.Is(err, errBefore1970) {
			return true
		}
	}
	return false
}

func isClock(cell string) bool {
	date, clock := cutClock(cell)
	return date == "" && clock != nil
}

// cutClock splits a time into its date and the groups of clockTime, which are nil if it has none.
func cutClock(text string) (date string, clock []string) {
	if len(text) > maxTimeBytes {
		return "", nil
	}
	text = strings.Join(strings.Fields(text), " ")
	if clock = clockTime.FindStringSubmatch(text); clock == nil {
		return text, nil
	}
	return text[:len(text)-len(clock[0])], clock
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits) // the patterns give a few digits, or none for zero
	return n
}

// observe settles the order if the time shows it, and reports whether the time is in doubt.
func (r *timeReader) observe(text string) (doubtful bool) {
	if r.order != "" {
		return false
	}
	date, _ := cutClock(text)
	parts := numericDate.FindStringSubmatch(date)
	if parts == nil || len(parts[1]) > 2 {
		return false
	}
	switch first, second := atoi(parts[1]), atoi(parts[3]); {
	case first > 12 && second > 12 || first > 31 || second > 31:
	case len(parts[4]) <= 2 && parts[2] == "-":
		return true // 24-03-15 is as likely to start with its year
	case second > 12:
		r.order = "mdy"
	case first > 12 || parts[2] == ".": // no country puts the month first and dots between
		r.order = "dmy"
	default:
		return first != second
	}
	return false
}

func orderDoubt(text string) error {
	return doubtf("in %q the day could come before or after the month, and no other date shows which: pass --date-order dmy, mdy or ymd", text)
}

var (
	errZoneName   = errors.New("has a zone name that means different things in different places; pass the zone with --timezone")
	errBefore1970 = errors.New("is before 1970")
	errNotTime    = errors.New("is not a time")
)

func (r *timeReader) parse(text string) (millis int64, err error) {
	if text == "" {
		return 0, errors.New("the row has no time")
	}
	if text == r.lastText {
		return r.lastMillis, nil
	}
	var t time.Time
	if number, ok := timeNumber(text); ok {
		t, err = r.parseNumber(text, number)
	} else if t, err = time.Parse(time.RFC3339, text); err != nil {
		t, err = r.parseText(text)
	}
	if err == nil && t.Unix() < 0 {
		err = errBefore1970
	}
	if errors.As(err, new(doubtError)) {
		return 0, err
	} else if err != nil {
		return 0, fmt.Errorf("%.60q %w", text, err)
	}
	r.lastText, r.lastMillis = text, t.UnixMilli()
	return r.lastMillis, nil
}

func timeNumber(text string) (float64, bool) {
	if strings.Contains(text, ":") {
		return 0, false
	}
	if v, ok := readNumber(text, '.'); ok {
		return v, true
	}
	return readNumber(text, ',')
}

func (r *timeReader) parseNumber(text string, number float64) (time.Time, error) {
	const firstSerial, lastSerial = 25569, 100_000 // a spreadsheet's days, from 1970 to 2173
	if mantissa, _, ok := strings.Cut(strings.ToLower(text), "e"); ok && len(mantissa) < 11 {
		return time.Time{}, errors.New("has lost digits; have the spreadsheet show the column in full")
	}
	if !(number >= 0 && number < 1e20) {
		return time.Time{}, errNotTime
	}
	if r.unit == "" {
		const compact = "20060102150405"
		if n := len(text); (n == 8 || n == 12 || n == 14) && (text[:2] == "19" || text[:2] == "20") {
			if wall, err := time.Parse(compact[:n], text); err == nil {
				return r.inZone(wall)
			}
		}
	}
	switch serial := number >= firstSerial && number < lastSerial; {
	case r.unit == "days" && number < lastSerial || r.unit == "" && serial:
		// A spreadsheet saves only as many digits as it shows, so fractions of a second are noise.
		return r.inZone(time.Unix(int64(math.Round((number-firstSerial)*86400)), 0).UTC())
	case r.unit != "":
		unit, err := time.ParseDuration("1" + r.unit)
		millis := number * float64(unit) / float64(time.Millisecond)
		if err != nil || millis >= 1e15 {
			return time.Time{}, errNotTime
		}
		return time.UnixMilli(int64(millis + 0.001)), nil
	case number < 1e8 && r.lastText == "":
		return time.Time{}, doubtf("the time %q is too small a number to show its unit: pass --time-unit", text)
	case number < 1e8:
		return time.Time{}, errors.New("is too small a number to be a time")
	}
	millis, _ := record.EpochMillis(number) // its range is checked above
	return time.UnixMilli(millis), nil
}

func (r *timeReader) parseText(text string) (time.Time, error) {
	if wall, err := time.Parse(time.DateTime, text); err == nil {
		return r.inZone(wall) // the commonest spelling needs no pattern
	}
	dateText, clock := cutClock(text)
	if compact, _, ok := strings.Cut(dateText, "T"); strings.Contains(dateText, ":") || ok && allDigits(compact) {
		return r.parseWhole(text)
	}
	if dateText == "" || dateText != r.lastDateText {
		date, err := r.parseDate(text, dateText)
		if err != nil {
			return date, err
		}
		r.lastDateText, r.lastDate = dateText, date
	}
	if clock == nil {
		return r.inZone(r.lastDate)
	}
	return r.addClock(r.lastDate, clock)
}

// parseWhole reads the standard forms that do not end in their clock.
func (r *timeReader) parseWhole(text string) (time.Time, error) {
	for _, layout := range []string{"20060102T150405Z0700", time.RubyDate, "02/Jan/2006:15:04:05 -0700", "Mon Jan _2 15:04:05 UTC 2006"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{"20060102T150405", time.ANSIC} {
		if wall, err := time.Parse(layout, text); err == nil {
			return r.inZone(wall)
		}
	}
	return time.Time{}, errNotTime
}

// parseDate returns midnight, UTC, of a date.
func (r *timeReader) parseDate(text, date string) (time.Time, error) {
	parts := numericDate.FindStringSubmatch(date)
	if parts == nil {
		return parseSpeltDate(date)
	}
	if r.observe(text) {
		return time.Time{}, orderDoubt(text)
	}
	day, month, year := parts[1], parts[3], parts[4]
	if len(day) > 2 || r.order == "ymd" {
		day, year = year, day
	} else if r.order == "mdy" {
		day, month = month, day
	}
	layout := "2006 1 2"
	if len(year) == 2 {
		layout = "06 1 2"
	}
	t, err := time.Parse(layout, year+" "+month+" "+day)
	if err != nil && r.order != "" && len(parts[1]) <= 2 {
		return t, fmt.Errorf("is not a date in the file's order, %s; see --date-order", r.order)
	} else if err != nil {
		return t, errNotTime
	}
	return t, nil
}

// parseSpeltDate reads a date that has words in it, or a month of a year.
func parseSpeltDate(date string) (time.Time, error) {
	words := strings.FieldsFunc(ordinal.ReplaceAllString(date, "$1"), func(c rune) bool { return strings.ContainsRune(" ,./-年月日", c) })
	date = weekday.ReplaceAllString(strings.Join(words, " "), "")
	for _, layout := range []string{"2 Jan 2006", "Jan 2 2006", "2 Jan 06", "Jan 2 06", "2006 Jan 2", "Jan 2006", "2006 1 2", "2006 1"} {
		for _, month := range []string{"Jan", "January"} {
			if t, err := time.Parse(strings.Replace(layout, "Jan", month, 1), date); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errNotTime
}

// addClock adds a time of day, given as the groups of clockTime, to a date.
func (r *timeReader) addClock(date time.Time, clock []string) (time.Time, error) {
	hour, minute, second := atoi(clock[1]), atoi(clock[2]), atoi(clock[3])
	nanos, half := atoi((clock[4] + "000000000")[:9]), strings.ToLower(clock[5])
	utc, sign, name := clock[6] != "", clock[7], clock[10]
	if minute > 59 || second > 59 || hour > 24 || hour == 24 && minute+second > 0 || half != "" && hour > 12 {
		return date, errNotTime
	}
	if half != "" {
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	wall := time.Date(date.Year(), date.Month(), date.Day(), hour, minute, second, nanos, time.UTC)
	switch {
	case sign != "":
		return wall.Add(-time.Duration(atoi(sign+clock[8])*60+atoi(sign+clock[9])) * time.Minute), nil
	case utc:
		return wall, nil
	case name != "":
		// The name is understood only if it is one of the zone's own.
		if t, err := time.ParseInLocation(wallLayout+" MST", wall.Format(wallLayout)+" "+name, r.zone); err == nil && t.Location() == r.zone {
			return t, nil
		}
		return wall, errZoneName
	}
	return r.inZone(wall)
}

const wallLayout = "2006-01-02 15:04:05.999999999"

// inZone returns the moment at which the zone's clocks show what wall does in UTC.
func (r *timeReader) inZone(wall time.Time) (time.Time, error) {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), r.zone)
	_, before := t.Add(-24 * time.Hour).Zone()
	_, after := t.Add(24 * time.Hour).Zone()
	if before <= after {
		return t, nil
	}
	shows := func(offset int) bool {
		_, actual := wall.Add(-time.Duration(offset) * time.Second).In(r.zone).Zone()
		return actual == offset
	}
	if shows(before) && shows(after) {
		return t, fmt.Errorf("happens twice in %s, as the clocks go back; give it an offset", r.zone)
	}
	return t, nil
}
