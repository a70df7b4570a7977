// Package rowkey builds and parses the keys of sample rows:
//
//	bucket | day | tenant | metric | promoted values… | series id
//
// Keys sort as their fields do, and no two field lists share a key.
package rowkey

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/zeebo/xxh3"
)

// The bounds of a layout. With fields capped, they keep a key under Cloud Bigtable's 4 KiB.
const (
	MaxBuckets  = 256
	MaxPromoted = 8
)

// DayPrefixSize is the length of the bucket and the day together.
const DayPrefixSize = 3

// Day is a UTC day, counted from 1 January 1970.
type Day uint16

// DayMillis is the length of a day.
const DayMillis = 24 * 60 * 60 * 1000

// MaxTime is the last millisecond that a key can hold, in June 2149.
const MaxTime = (math.MaxUint16+1)*DayMillis - 1

// DayOf returns the day of a timestamp, or the nearest day if it is out of range.
func DayOf(t int64) Day { return Day(min(max(t, 0), MaxTime) / DayMillis) }

// Start returns the day's first millisecond.
func (d Day) Start() int64 { return int64(d) * DayMillis }

// End returns the day's last millisecond.
func (d Day) End() int64 { return d.Start() + DayMillis - 1 }

// IDSize is the length of an ID.
const IDSize = 12

// ID is the permanent name of a series within its tenant.
type ID [IDSize]byte

// AppendCanonical appends the one encoding of a sorted label set: each name and value behind its length.
func AppendCanonical(dst []byte, sorted []labels.Label) []byte {
	for _, l := range sorted {
		dst = append(binary.AppendUvarint(dst, uint64(len(l.Name))), l.Name...)
		dst = append(binary.AppendUvarint(dst, uint64(len(l.Value))), l.Value...)
	}
	return dst
}

// IDOf returns the id of the labels that AppendCanonical encoded.
func IDOf(canonical []byte) ID {
	sum := xxh3.Hash128(canonical).Bytes()
	return ID(sum[:IDSize])
}

// Layout is what a store fixes about its keys when it is created.
type Layout struct {
	Buckets  int
	Promoted []string
}

// Validate reports whether keys can be built with the layout.
func (l Layout) Validate() error {
	if l.Buckets < 1 || l.Buckets > MaxBuckets {
		return fmt.Errorf("the number of buckets must be from 1 to %d, not %d", MaxBuckets, l.Buckets)
	}
	if len(l.Promoted) > MaxPromoted {
		return fmt.Errorf("at most %d labels can be promoted, not %d", MaxPromoted, len(l.Promoted))
	}
	for i, name := range l.Promoted {
		if name == "" || name == metricLabel || slices.Contains(l.Promoted[:i], name) {
			return fmt.Errorf("cannot promote %q: name each label once, and not %s", name, metricLabel)
		}
	}
	return nil
}

const metricLabel = "__name__"

// AppendDay appends the prefix of one day's rows in a bucket.
func AppendDay(dst []byte, bucket int, day Day) []byte {
	return binary.BigEndian.AppendUint16(append(dst, byte(bucket)), uint16(day))
}

// AppendMetric appends the tenant and the metric, which follow the day.
func AppendMetric(dst []byte, tenant, metric string) []byte {
	return AppendField(AppendField(dst, tenant), metric)
}

// AppendPromoted appends the promoted values of a series, which follow the metric.
func (l Layout) AppendPromoted(dst []byte, series []labels.Label) []byte {
	for _, name := range l.Promoted {
		value := ""
		for i := range series {
			if series[i].Name == name {
				value = series[i].Value
				break
			}
		}
		dst = AppendField(dst, value)
	}
	return dst
}

// Bucket returns the salt of a target: the output of AppendMetric and then AppendPromoted.
func (l Layout) Bucket(target []byte) int { return int(xxh3.Hash(target) % uint64(l.Buckets)) }

// Fields are the parts of a key. A capped field holds its first bytes and its hash.
type Fields struct {
	Bucket         int
	Day            Day
	Tenant, Metric string
	Promoted       []string
	ID             ID
}

// ErrMalformed means that bytes are not a whole key.
var ErrMalformed = errors.New("malformed row key")

// Append appends the key with the given fields.
func (f Fields) Append(dst []byte) []byte {
	dst = AppendMetric(AppendDay(dst, f.Bucket, f.Day), f.Tenant, f.Metric)
	for _, value := range f.Promoted {
		dst = AppendField(dst, value)
	}
	return append(dst, f.ID[:]...)
}

// SplitDay returns the bucket and the day of a key that is at least DayPrefixSize long.
func SplitDay(key []byte) (bucket int, day Day) {
	return int(key[0]), Day(binary.BigEndian.Uint16(key[1:]))
}

// Parse returns a key's fields. Given only the start of a key, such as a range's bound, it
// returns the fields that are whole, with ErrMalformed.
func (l Layout) Parse(key []byte) (Fields, error) {
	var f Fields
	if len(key) < DayPrefixSize {
		return f, ErrMalformed
	}
	f.Bucket, f.Day = SplitDay(key)
	rest := key[DayPrefixSize:]
	for i := range 2 + len(l.Promoted) {
		value, after, ok := CutField(rest)
		if !ok {
			return f, ErrMalformed
		}
		rest = after
		switch i {
		case 0:
			f.Tenant = value
		case 1:
			f.Metric = value
		default:
			f.Promoted = append(f.Promoted, value)
		}
	}
	if len(rest) != IDSize {
		return f, ErrMalformed
	}
	f.ID = ID(rest)
	return f, nil
}
